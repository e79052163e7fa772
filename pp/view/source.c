// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/source.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "pp/view/format.h"

#define WARNING "opannotate (warning): "

enum {
	CELL_WIDTH = 14
};

/* A run of rows that is sorted by line, and used up from the front. */
struct run {
	const struct pp_row *at;
	size_t len;
};

/* One source file on its way out. */
struct listing {
	struct pp_view view;
	bool terminal;
	const struct pp_row *file;
	const char *path;
	struct pp_rows line_rows;
	struct run lines, functions;
	struct pp_source source;
	bool readable;
};

static void listing_free(struct listing *listing)
{
	pp_rows_free(&listing->line_rows);
	op_buf_free(&listing->source.text);
}

static struct op_location location_of(const struct pp_row *row)
{
	return pp_row_entry(row)->location;
}

static struct op_location opening_of(const struct pp_row *function)
{
	return pp_row_entry(function)->symbol->opening;
}

static void print_cells(const struct pp_view *view, const struct pp_tally *cells)
{
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		const struct pp_tally *total = &view->profile->all.cells[i];

		/* A count that fills its cell must not run into the percentage before it. */
		fprintf(view->out, "%s%6" PRIu64 " %s", i && cells[i].count > 99999 ? " " : "",
			cells[i].count, pp_format_share(&cells[i], total).text);
		if (view->confidence)
			fprintf(view->out, " %*s", PP_INTERVAL_WIDTH,
				pp_format_interval(&cells[i], total).text);
	}
}

/* What stands before a line's text. It uses up the line's row, if there is one. */
static void print_margin(struct listing *listing, uint64_t line)
{
	const struct pp_view *view = &listing->view;
	int classes = (int)view->profile->classes.len, blanks = 2 * (classes - 1);

	if (listing->lines.len && location_of(listing->lines.at).line == line) {
		print_cells(view, listing->lines.at++->cells);
		listing->lines.len--;
	} else {
		blanks += classes * (CELL_WIDTH + (view->confidence ? PP_INTERVAL_WIDTH + 1 : 0));
	}
	fprintf(view->out, "%*s :", blanks, "");
}

/* The comment for the next `count` functions, which it uses up. */
static void print_function_totals(struct listing *listing, size_t count)
{
	const struct pp_view *view = &listing->view;
	struct pp_tally total[PP_MAX_CLASSES] = { 0 };

	fputs(" /* ", view->out);
	for (size_t i = 0; i < count; i++) {
		const struct pp_row *function = listing->functions.at++;

		listing->functions.len--;
		for (size_t j = 0; j < view->profile->classes.len; j++)
			pp_tally_add(&total[j], &function->cells[j]);
		op_print_name(view->out, pp_row_entry(function)->symbol->name);
		fputc(' ', view->out);
		if (count > 1) {
			print_cells(view, function->cells);
			fputs(", ", view->out);
		}
	}
	fputs("total: ", view->out);
	print_cells(view, total);
	fputs(" */", view->out);
}

static void print_line(struct listing *listing, uint64_t line, const char *text, size_t size)
{
	const struct run *functions = &listing->functions;
	bool carriage_return = size && text[size - 1] == '\r';
	FILE *out = listing->view.out;
	size_t opening = 0;

	print_margin(listing, line);
	size -= carriage_return;
	if (listing->terminal)
		op_print_escaped(out, text, size, "\t");
	else
		fwrite(text, 1, size, out);
	while (opening < functions->len && opening_of(&functions->at[opening]).line <= line)
		opening++;
	if (opening)
		print_function_totals(listing, opening);
	fputs(carriage_return ? "\r\n" : "\n", out);
}

static void print_text(struct listing *listing)
{
	const char *text = (const char *)listing->source.text.data;
	uint64_t line = 0;
	char note[64];

	for (size_t left = listing->source.text.len; left;) {
		const char *end = memchr(text, '\n', left);
		size_t size = end ? (size_t)(end - text) : left;

		print_line(listing, ++line, text, size);
		text += size + (end != NULL);
		left -= size + (end != NULL);
	}
	if (listing->lines.len)
		op_warn(WARNING "%s has %" PRIu64 " lines, and samples beyond them: it is not the "
				"text that was compiled.",
			listing->source.path, line);
	while (listing->lines.len) {
		line = location_of(listing->lines.at).line;
		snprintf(note, sizeof(note), "/* line %" PRIu64 ", past the end of the file */",
			 line);
		print_line(listing, line, note, strlen(note));
	}
}

static void print_body(struct listing *listing)
{
	if (listing->lines.len && !location_of(listing->lines.at).line) {
		listing->lines.at++;
		listing->lines.len--;
	}
	if (listing->readable)
		print_text(listing);
	while (listing->functions.len) {
		print_function_totals(listing, 1);
		fputc('\n', listing->view.out);
	}
}

static void print_file_total(struct listing *listing)
{
	FILE *out = listing->view.out;

	fputs("/* \n * Total samples for file : \"", out);
	op_print_name(out, listing->path);
	fputs("\"\n * \n * ", out);
	print_cells(&listing->view, listing->file->cells);
	fputs("\n */\n\n", out);
	if (!location_of(listing->line_rows.at).line) {
		fputs("<credited to line zero> ", out);
		print_cells(&listing->view, listing->line_rows.at->cells);
		fprintf(out, "%*s :", 2 * ((int)listing->view.profile->classes.len - 1), "");
	}
	fputc('\n', out);
}

static void print_banner(const struct pp_view *view, const struct pp_annotation *annotation)
{
	FILE *out = view->out;

	fputs("/* \n * Command line: ", out);
	for (char **word = annotation->command_line; *word; word++) {
		op_print_name(out, *word);
		fputc(' ', out);
	}
	fputs("\n * " PP_BANNER_MARK " * Output annotated source file with samples\n", out);
	if (view->threshold > 0)
		fprintf(out, " * Output files where samples count reach %g%% of the samples\n",
			view->threshold);
	else
		fputs(" * Output all files\n", out);
	fputs(" * \n", out);
	pp_print_preamble(view, " * ");
	fputs(" */\n", out);
}

static void load_source(struct listing *listing, const struct pp_source_search *search)
{
	struct pp_source *source = &listing->source;

	listing->readable = !pp_source_read(source, search, listing->path);
	if (!listing->readable) {
		const char *hint = errno == ENOENT   ? "Say where it is with --search-dirs."
				   : errno == EFBIG  ? "It is larger than the limit of 64 MiB."
				   : errno == EINVAL ? "It is not a regular file."
						     : strerror(errno);

		op_warn(WARNING "unable to open for reading: %s\n\t%s", listing->path, hint);
		return;
	}
	if (source->guessed)
		op_warn("note: %s is shown for %s.", source->path, listing->path);
	op_vec_each(entry, &listing->file->entries) {
		const struct pp_image *image = (*entry)->image;

		if (op_nanoseconds(source->modified) > op_nanoseconds(image->modified)) {
			op_warn(WARNING "%s is newer than %s, so samples may stand beside the "
					"wrong lines.",
				source->path, image->file);
			return;
		}
	}
}

static int compare_lines(const void *a, const void *b)
{
	return OP_COMPARE(location_of(a).line, location_of(b).line);
}

/* Brings each file's functions together; the order of the files does not matter. */
static int compare_openings(const void *left, const void *right)
{
	const struct pp_symbol *a = pp_row_entry(left)->symbol, *b = pp_row_entry(right)->symbol;

	return OP_COMPARE((uintptr_t)a->opening.file, (uintptr_t)b->opening.file) ?:
	       OP_COMPARE(a->opening.line, b->opening.line) ?:
	       OP_COMPARE(a->vma, b->vma) ?: strcmp(a->name, b->name);
}

static struct run functions_in(const struct pp_rows *functions, const char *path)
{
	struct run run = { 0 };

	op_vec_each(function, functions) {
		if (opening_of(function).file != path)
			continue;
		run.at = run.at ?: function;
		run.len++;
	}
	return run;
}

static int print_file(const struct pp_view *view, const struct pp_annotation *annotation,
		      const struct pp_row *file, const struct pp_rows *functions,
		      struct op_error *error)
{
	OP_GUARD(listing_free)
	struct listing listing = { .view = *view, .file = file, .path = location_of(file).file };
	struct pp_copy copy;

	if (pp_row_split(view->profile, file, PP_BY_LINE, &listing.line_rows))
		return op_fail_memory(error);
	op_vec_sort(&listing.line_rows, compare_lines);
	listing.lines = (struct run){ listing.line_rows.at, listing.line_rows.len };
	listing.functions = functions_in(functions, listing.path);
	load_source(&listing, &annotation->sources);
	if (!annotation->output_dir) {
		listing.terminal = isatty(fileno(view->out));
		print_file_total(&listing);
		print_body(&listing);
		return 0;
	}
	/* In a copy the text comes first, so that its lines keep their numbers. */
	if (pp_copy_create(&copy, annotation->output_dir, listing.path, error))
		return -1;
	listing.view.out = copy.out;
	print_body(&listing);
	print_file_total(&listing);
	print_banner(&listing.view, annotation);
	return pp_copy_finish(&copy, error);
}

/* Accounts for the samples that belong to no file. Returns -1 without memory. */
static int state_lineless(const struct pp_profile *profile, const struct pp_row *lineless)
{
	uint64_t samples = pp_row_samples(profile, lineless);
	uint64_t total = pp_row_samples(profile, &profile->all);
	OP_GUARD(pp_rows_free) struct pp_rows images = { 0 };
	op_auto_list struct op_list names = { 0 };
	char text[240];

	if (pp_row_split(profile, lineless, PP_BY_IMAGE, &images))
		return -1;
	pp_rows_sort(&images, PP_BY_IMAGE, &(struct pp_order){ 0 });
	op_vec_each(image, &images)
		if (op_list_add(&names, pp_row_entry(image)->image->short_name))
			return -1;
	op_list_join(&names, text, sizeof(text));
	if (samples == total)
		op_warn(WARNING "no debug information available for any of the %" PRIu64
				" samples, in %s. Build with -g, or install the debug files.",
			total, text);
	else
		op_warn("note: %" PRIu64 " of %" PRIu64
			" samples (%s) have no line information and are not shown. They are in %s.",
			samples, total, pp_format_rough(samples, total).text, text);
	return 0;
}

static int compare_files(const void *left, const void *right)
{
	const struct pp_row *a = left, *b = right;

	return pp_tally_compare(b->cells, a->cells)
		       ?: strcmp(location_of(a).file ?: "", location_of(b).file ?: "");
}

int pp_print_sources(const struct pp_view *view, const struct pp_annotation *annotation,
		     struct op_error *error)
{
	const struct pp_profile *profile = view->profile;
	OP_GUARD(pp_rows_free) struct pp_rows files = { 0 }, functions = { 0 };
	uint64_t total = pp_row_samples(profile, &profile->all), hidden = total;

	if (pp_row_split(profile, &profile->all, PP_BY_FILE, &files) ||
	    pp_row_split(profile, &profile->all, PP_BY_SYMBOL, &functions))
		return op_fail_memory(error);
	op_vec_each(file, &files) {
		if (location_of(file).file)
			continue;
		hidden -= pp_row_samples(profile, file);
		if (state_lineless(profile, file))
			return op_fail_memory(error);
	}
	pp_rows_keep_above(&files, profile, view->threshold);
	op_vec_sort(&files, compare_files);
	op_vec_sort(&functions, compare_openings);
	if (!annotation->output_dir)
		print_banner(view, annotation);
	op_vec_each(file, &files) {
		const char *path = location_of(file).file;

		if (!path || !pp_source_is_wanted(&annotation->sources, path))
			continue;
		hidden -= OP_MIN(hidden, pp_row_samples(profile, file));
		if (print_file(view, annotation, file, &functions, error))
			return -1;
	}
	if (hidden)
		op_warn("note: %" PRIu64 " of %" PRIu64 " samples (%s) are in files that the "
			"threshold or the file filters leave out.",
			hidden, total, pp_format_rough(hidden, total).text);
	return 0;
}
