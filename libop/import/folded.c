// SPDX-License-Identifier: GPL-2.0-or-later
/* Folded stacks: on each line, frames from the root on with semicolons between, and a count. */
#include <inttypes.h>

#include "libop/base/random.h"
#include "libop/import/import.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TRUNCATED "[truncated];"

enum {
	NAME_SPAN = 2, /* the offsets of a name: its samples, and then the returns to it */
	MAX_DEPTH = 1 << 16,
};

struct folded {
	struct op_import *import;
	uint64_t line_number;
	struct op_buf line;
	uint64_t stacks, with_two_counts, total;
	struct op_place place; /* what all samples of the segment share */
};

static void folded_free(struct folded *folded)
{
	op_buf_free(&folded->line);
}

static int refuse(const struct folded *folded, const char *problem, struct op_error *error)
{
	const char *name = folded->import->input->name;

	if (!folded->stacks)
		return op_fail(error, EINVAL,
			       "%s is neither a perf.data file nor folded stacks: line %" PRIu64
			       " %s",
			       name, folded->line_number, problem);
	return op_fail(error, EINVAL, "%s: line %" PRIu64 " %s", name, folded->line_number,
		       problem);
}

static int begin_segment(struct folded *folded, struct op_error *error)
{
	const struct op_recording recording = { .tool = "opimport", .source = "folded stacks" };
	const struct op_event event = { "samples", 1, 1, .flags = OP_EVENT_KERNEL | OP_EVENT_USER,
					.description = "The counts of folded stacks" };
	const struct op_image image = { OP_IMAGE_NAMES, .path = "[folded]" };

	if (op_import_next_segment(folded->import, &recording, true, error))
		return -1;
	struct op_catalog *catalog = op_writer_catalog(folded->import->writer);
	struct op_thread thread = { .process = op_catalog_add(catalog, OP_PROCESS,
							      &(struct op_process){ 0 }) };

	folded->place = (struct op_place){
		.image = op_catalog_add(catalog, OP_IMAGE, &image),
		.event = op_catalog_add(catalog, OP_EVENT, &event),
		.thread = thread.process ? op_catalog_add(catalog, OP_THREAD, &thread) : 0,
		.cpu = OP_NO_CPU,
	};
	return folded->place.image && folded->place.event && folded->place.thread
		       ? 0
		       : op_fail_memory(error);
}

/* Reports merge the symbols of all imports, so an offset must depend on nothing but the name. */
static uint64_t offset_of(const char *name)
{
	struct op_cursor in = op_cursor_over(name, strnlen(name, OP_MAX_STRING));
	uint64_t hash = op_mix(in.left + 1);

	while (in.left)
		hash = op_mix(hash ^ op_cursor_le(&in, OP_MIN(in.left, sizeof(hash))));
	return (hash >> 2) * NAME_SPAN;
}

static int add_stack(struct folded *folded, char *frames, uint64_t count, struct op_error *error)
{
	if (op_import_needs_segment(folded->import) && begin_segment(folded, error))
		return -1;
	struct op_catalog *catalog = op_writer_catalog(folded->import->writer);
	struct op_sample sample = { folded->place, .count = count };
	struct op_stack node = { .offset = OP_STACK_ROOT };

	if (op_starts_with(frames, TRUNCATED)) {
		frames += strlen(TRUNCATED);
		node.offset = OP_STACK_UNEXPLAINED;
	}
	for (unsigned depth = 0; frames; depth++) {
		const char *name = strsep(&frames, ";");
		struct op_symbol symbol = { sample.place.image, offset_of(name), NAME_SPAN,
					    *name ? name : "(no name)" };

		if (depth == MAX_DEPTH)
			return refuse(folded, "has more than 65536 frames. Cut its stack.", error);
		sample.place.stack = op_catalog_add(catalog, OP_STACK, &node);
		sample.place.offset = symbol.offset;
		if (!sample.place.stack || !op_catalog_add(catalog, OP_SYMBOL, &symbol))
			return op_fail_memory(error);
		node = (struct op_stack){ sample.place.stack, symbol.image, symbol.offset + 1, 0 };
	}
	return op_writer_add(folded->import->writer, &sample, error);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static void trim_end(char *text)
{
	for (size_t length = strlen(text); length && is_blank(text[length - 1]);)
		text[--length] = '\0';
}

/* The word after the last blank, if it is made of digits and points; otherwise NULL. */
static char *final_number(char *text)
{
	char *end = text + strlen(text), *word = end;

	while (word > text && strchr("0123456789.", word[-1]))
		word--;
	return word < end && word > text && is_blank(word[-1]) ? word : NULL;
}

/* "12.0" is a count, but "1.000" may be meant as a thousand. */
static bool parse_count(char *text, uint64_t *count)
{
	char *point = strchr(text, '.');

	if (point) {
		size_t zeros = strspn(point + 1, "0");

		if (point[1 + zeros] || zeros == 3)
			return false;
		*point = '\0';
	}
	text += strspn(text, "0");
	*count = 0;
	return !*text || op_parse_number(text, UINT64_MAX, count);
}

static int take_line(struct folded *folded, char *line, struct op_error *error)
{
	uint64_t count;

	/* Files that were joined have one at the start of each. */
	if (op_starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	trim_end(line);
	if (!*line || (line[0] == '#' && (!line[1] || is_blank(line[1]))))
		return 0;
	char *number = final_number(line);

	if (!number)
		return refuse(folded,
			      "does not end in a blank and a count. A line looks like "
			      "\"main;parse;read 12\", and a comment begins with \"# \".",
			      error);
	number[-1] = '\0';
	if (!parse_count(number, &count) ||
	    __builtin_add_overflow(folded->total, count, &folded->total))
		return refuse(folded,
			      "has a count that is not a plain whole number, or that takes the sum "
			      "past 64 bits. Scale the counts to another unit.",
			      error);
	trim_end(line);
	line += strspn(line, " \t");
	folded->stacks++;
	folded->with_two_counts += final_number(line) != NULL;
	return count ? add_stack(folded, line, count, error) : 0;
}

/* Returns 0 at the end of the input. A line ends in LF, CR LF or CR. */
static int read_line(struct folded *folded, struct op_error *error)
{
	struct op_input *input = folded->import->input;
	size_t length = 0;

	folded->line_number++;
	for (;; length++) {
		if (length == OP_INPUT_WINDOW - 1)
			return refuse(folded, "is longer than 4 MiB. Cut its stack.", error);
		if (length + 2 > input->rest.left && op_input_fill(input, length + 2, error))
			return -1;
		if (length == input->rest.left || input->rest.at[length] == '\n' ||
		    input->rest.at[length] == '\r')
			break;
		if (!input->rest.at[length])
			return refuse(folded, "has a NUL byte. Folded stacks are text, in UTF-8.",
				      error);
	}
	if (!input->rest.left)
		return 0;
	folded->line.len = 0;
	op_buf_put(&folded->line, op_input_take(input, length).at, length);
	op_buf_put(&folded->line, "", 1);
	for (const char *ending = "\r\n"; *ending; ending++)
		if (input->rest.left && *input->rest.at == (uint8_t)*ending)
			op_input_take(input, 1);
	return folded->line.failed ? op_fail_memory(error) : 1;
}

int op_import_folded(struct op_import *import, struct op_error *error)
{
	OP_GUARD(folded_free) struct folded folded = { .import = import };
	int result;

	while ((result = read_line(&folded, error)) > 0)
		if (take_line(&folded, (char *)folded.line.data, error))
			return -1;
	if (result)
		return -1;
	/* One name may end in a number, but not all of them. */
	if (folded.stacks && folded.with_two_counts == folded.stacks)
		return op_fail(
			error, EINVAL,
			"every line of %s has two counts, as for a differential flame graph. "
			"Import the two profiles that it was made from, each to a session.",
			import->input->name);
	return op_import_finish(import, error);
}
