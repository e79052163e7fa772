// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/interleave.h"

#include <inttypes.h>

enum {
	/* A line comes with up to this many before it, unless they or later ones were shown. */
	LEAD_IN = 5
};

struct file {
	struct pp_source source;
	bool readable;
	uint64_t passage; /* in which the next two hold */
	uint32_t last, furthest;
};

void pp_interleaver_restart(struct pp_interleaver *interleaver)
{
	interleaver->passage++;
	interleaver->numbered = (struct op_location){ 0 };
}

/* NULL without memory. */
static struct file *file_for(struct pp_interleaver *interleaver, const struct pp_page *page,
			     const char *path)
{
	struct op_map_slot *slot = op_map_put(&interleaver->files, (uintptr_t)path);
	struct file *file = slot ? slot->pointer : NULL;

	if (slot && !file && (file = slot->pointer = calloc(1, sizeof(*file))))
		file->readable = pp_source_read(&file->source, &page->annotation->sources, path);
	if (file && file->passage != interleaver->passage) {
		file->passage = interleaver->passage;
		file->last = file->furthest = 0;
	}
	return file;
}

static void print_up_to(struct pp_page *page, struct file *file, struct op_location location)
{
	uint32_t line = location.line;
	uint64_t lead_in = OP_MIN(page->annotation->context, (uint64_t)LEAD_IN);
	uint64_t unseen = line > file->furthest ? line - file->furthest - 1 : 0;
	size_t size;

	for (uint64_t at = line - OP_MIN(lead_in, unseen);
	     at <= line && at <= file->source.starts.len; at++) {
		const char *text = pp_source_line(&file->source, at, &size);

		size -= size && text[size - 1] == '\r';
		if (page->view.sheet) {
			pp_sheet_add(
				page->view.sheet,
				(struct pp_record){ "line", page->parent,
						    .location = { location.file, (uint32_t)at },
						    .whole = page->view.profile->all.cells,
						    .text = text, .text_size = size });
			continue;
		}
		pp_begin_line(page, (struct pp_margin){ 0 });
		pp_print_source_text(page, text, size);
		pp_end_line(page, "\n");
	}
	file->last = line;
	file->furthest = OP_MAX(file->furthest, line);
}

static void print_number(struct pp_interleaver *interleaver, struct pp_page *page,
			 struct op_location location)
{
	if (location.file == interleaver->numbered.file &&
	    location.line == interleaver->numbered.line)
		return;
	interleaver->numbered = location;
	pp_begin_line(page, (struct pp_margin){ 0 });
	op_print_name(page->view.out, location.file);
	fprintf(page->view.out, ":%" PRIu32 "\n", location.line);
}

int pp_interleave(struct pp_interleaver *interleaver, struct pp_page *page,
		  const struct pp_image *image, const struct pp_instruction *instruction)
{
	const struct pp_annotation *annotation = page->annotation;
	struct op_location location = instruction->location;

	if (!location.file || !location.line)
		return 0;
	if (annotation->objdump.line_numbers && !page->view.sheet)
		print_number(interleaver, page, location);
	if (!annotation->source && !annotation->objdump.source)
		return 0;
	struct file *file = file_for(interleaver, page, location.file);

	if (!file || !file->readable)
		return file ? 0 : -1;
	pp_source_check(&file->source, op_sources_checksum(&interleaver->sources, location.file),
			image);
	if (instruction->cells)
		pp_source_check_line(&file->source, location.line);
	if (location.line != file->last)
		print_up_to(page, file, location);
	return 0;
}

void pp_interleaver_free(struct pp_interleaver *interleaver)
{
	op_map_each(slot, &interleaver->files) {
		struct file *file = slot->pointer;

		if (file)
			pp_source_free(&file->source);
		free(file);
	}
	op_map_free(&interleaver->files);
	op_sources_free(&interleaver->sources);
}
