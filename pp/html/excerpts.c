// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/html/excerpts.h"

#include <inttypes.h>

#include "pp/html/json.h"

enum {
	MARGIN = 3,	     /* lines on each side of a function's */
	MAX_LINE = 1000,     /* bytes; the rest is cut */
	MAX_TEXT = 32 << 20, /* of all files together */
	MAX_GAP = 12, /* between two of its lines; what is further apart may be another function */
};

uint32_t pp_excerpt_file(struct pp_excerpts *excerpts, struct pp_excerpt_origin origin,
			 const char *path)
{
	if (!path)
		return 0;
	struct op_map_slot *slot = op_map_put(&excerpts->by_pointer, (uintptr_t)path);

	if (slot && slot->number)
		return (uint32_t)slot->number;
	uint32_t id =
		slot && !excerpts->failed ? op_pool_add(&excerpts->paths, path, strlen(path)) : 0;
	struct pp_excerpt_file file = { origin.image,
					.checksum = op_sources_checksum(origin.sources, path) };

	if (!id || (id > excerpts->files.len && op_vec_push(&excerpts->files, file))) {
		excerpts->failed = true;
		return 0;
	}
	slot->number = id;
	return id;
}

/* Its low bit keeps it apart from the addresses of symbols. */
uint64_t pp_excerpt_inlined(struct pp_excerpts *excerpts, struct pp_excerpt_origin origin,
			    struct op_location declared)
{
	return ((uint64_t)pp_excerpt_file(excerpts, origin, declared.file) << 32 | declared.line)
		       << 1 |
	       1;
}

uint64_t pp_excerpt_owner(struct pp_excerpts *excerpts, struct pp_excerpt_origin origin,
			  const struct pp_symbol *symbol)
{
	/* Without a declaration, different functions would have one key. */
	return symbol->inlined && symbol->location.file
		       ? pp_excerpt_inlined(excerpts, origin, symbol->location)
		       : (uintptr_t)symbol;
}

/* Widens a range by a later one, if that is near. */
static bool absorb(struct pp_excerpt_range *range, const struct pp_excerpt_range *next)
{
	if (range->owner != next->owner || range->file != next->file ||
	    next->first < range->first || next->first > (uint64_t)range->last + MAX_GAP + 1)
		return false;
	range->last = OP_MAX(range->last, next->last);
	return true;
}

void pp_excerpt_cover(struct pp_excerpts *excerpts, uint64_t owner, uint32_t file, uint32_t line)
{
	struct pp_excerpt_range range = { owner, file, line, line };
	__auto_type ranges = &excerpts->ranges;

	if (file && line && !(ranges->len && absorb(&ranges->at[ranges->len - 1], &range)))
		excerpts->failed |= op_vec_push(ranges, range) != 0;
}

static int compare_owners(const void *left, const void *right)
{
	const struct pp_excerpt_range *a = left, *b = right;

	return OP_COMPARE(a->owner, b->owner) ?: OP_COMPARE(a->file, b->file) ?: OP_COMPARE(a->first, b->first);
}

void pp_excerpts_join(struct pp_excerpts *excerpts)
{
	__auto_type ranges = &excerpts->ranges;
	size_t kept = 0;

	op_vec_sort(ranges, compare_owners);
	op_vec_each(range, ranges)
		if (!kept || !absorb(&ranges->at[kept - 1], range))
			ranges->at[kept++] = *range;
	ranges->len = kept;
}

static struct pp_excerpt_range with_margin(struct pp_excerpt_range range)
{
	range.first = range.first > MARGIN ? range.first - MARGIN : 1;
	range.last += OP_MIN(UINT32_MAX - range.last, (uint32_t)MARGIN);
	return range;
}

void pp_excerpt_write_ranges(struct pp_excerpts *excerpts, uint64_t owner, FILE *out)
{
	size_t first = op_count_up_to(&excerpts->ranges, owner - 1);
	size_t end = op_count_up_to(&excerpts->ranges, owner);

	fputc('[', out);
	for (size_t i = first; i < end; i++) {
		struct pp_excerpt_range range = with_margin(excerpts->ranges.at[i]);

		pp_json_comma(out, i - first);
		fprintf(out, "[%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]", range.file, range.first,
			range.last);
		excerpts->failed |=
			op_vec_push(&excerpts->files.at[range.file - 1].shown, range) != 0;
	}
	fputc(']', out);
}

/* The files that have one kind of trouble. */
struct trouble {
	size_t count;
	const char *example;
};

struct writer {
	const struct pp_source_search *search;
	FILE *out;
	size_t budget;
	struct trouble missing, changed, guessed, left_out;
};

static const char *count_trouble(struct trouble *trouble, const char *path, const char *state)
{
	trouble->count++;
	trouble->example = trouble->example ?: path;
	return state;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct pp_excerpt_range *a = left, *b = right;

	return OP_COMPARE(a->first, b->first);
}

static void write_line(struct writer *writer, const struct pp_source *source, uint64_t line)
{
	size_t size;
	const char *text = pp_source_line(source, line, &size);
	char cut[MAX_LINE + sizeof("…")];

	size -= size && text[size - 1] == '\r';
	if (size > MAX_LINE) {
		for (size = MAX_LINE; size > MAX_LINE - 3 && (text[size] & 0xc0) == 0x80;)
			size--;
		memcpy(cut, text, size);
		memcpy(cut + size, "…", sizeof("…"));
		text = cut;
		size += strlen("…");
	}
	fprintf(writer->out, "\"%" PRIu64 "\":", line);
	pp_quote_json(writer->out, text, size);
	writer->budget -= OP_MIN(writer->budget, size + sizeof("\"1000\":\"\","));
}

/* Returns the file's state, for the viewer. */
static const char *write_lines(struct writer *writer, struct pp_excerpt_file *file,
			       const char *path, struct pp_source *source)
{
	uint64_t next = 1, count = 0;

	if (!file->shown.len)
		return "unused";
	if (writer->budget && !pp_source_read(source, writer->search, path))
		return count_trouble(&writer->missing, path, "missing");
	op_vec_sort(&file->shown, compare_ranges);
	op_vec_each(range, &file->shown) {
		uint64_t last = OP_MIN((uint64_t)range->last, source->starts.len);

		source->too_short |= range->last - MARGIN > source->starts.len;
		for (next = OP_MAX(next, range->first); next <= last && writer->budget; next++) {
			pp_json_comma(writer->out, count++);
			write_line(writer, source, next);
		}
	}
	if (!writer->budget)
		return count_trouble(&writer->left_out, path, "left out");
	pp_source_check(source, file->checksum, file->image);
	if (source->changed || source->too_short)
		return count_trouble(&writer->changed, path, "changed");
	return source->guessed ? count_trouble(&writer->guessed, path, "guessed") : "found";
}

static void state(const struct trouble *trouble, const char *level, const char *what)
{
	if (trouble->count == 1)
		op_warn("%s: the source file %s %s", level, trouble->example, what);
	else if (trouble->count)
		op_warn("%s: each of %zu source files, such as %s, %s", level, trouble->count,
			trouble->example, what);
}

int pp_excerpts_write(struct pp_excerpts *excerpts, const struct pp_source_search *search,
		      FILE *out)
{
	struct writer writer = { search, out, .budget = MAX_TEXT };

	if (excerpts->failed)
		return -1;
	fputs("[null", out);
	op_warn_mute(true);
	for (uint32_t id = 1; id <= excerpts->files.len; id++) {
		OP_GUARD(pp_source_free) struct pp_source source = { 0 };
		const char *path = op_pool_get(&excerpts->paths, id)->bytes;

		fputs(",{\"path\":", out);
		pp_json_text(out, path);
		fputs(",\"lines\":{", out);
		const char *found =
			write_lines(&writer, &excerpts->files.at[id - 1], path, &source);

		fprintf(out, "},\"state\":\"%s\",\"read\":", found);
		pp_json_text(out, source.guessed && source.starts.len ? source.path : "");
		fputc('}', out);
	}
	op_warn_mute(false);
	fputc(']', out);
	state(&writer.missing, "note", "could not be read. Say where it is with --search-dirs.");
	state(&writer.guessed, "note", "was found by only a part of its path.");
	state(&writer.changed, "warning",
	      "may have changed since it was compiled, so samples may stand beside the wrong "
	      "lines. "
	      "Name the sources of that build with --base-dirs and --search-dirs.");
	state(&writer.left_out, "note",
	      "lacks lines, as a report holds at most 32 MiB of source. Select fewer samples.");
	return 0;
}

void pp_excerpts_free(struct pp_excerpts *excerpts)
{
	op_vec_each(file, &excerpts->files)
		op_vec_free(&file->shown);
	op_vec_free(&excerpts->files);
	op_vec_free(&excerpts->ranges);
	op_map_free(&excerpts->by_pointer);
	op_pool_free(&excerpts->paths);
}
