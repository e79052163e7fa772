// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/source.h"

#include <inttypes.h>
#include <string.h>

#include "pp/model/inclusive.h"
#include "pp/view/format.h"

/* A run of rows that is sorted by line, and used up from the front. */
struct run {
	const struct pp_row *at;
	size_t len;
};

/* One source file on its way out. */
struct listing {
	struct pp_page page;
	const struct pp_row *file;
	const char *path;
	struct pp_rows line_rows;
	struct run lines, functions;
	const struct pp_row *line_zero;
	struct pp_source source;
	bool readable;
};

static void listing_free(struct listing *listing)
{
	pp_rows_free(&listing->line_rows);
	pp_source_free(&listing->source);
}

static struct op_location opening_of(const struct pp_row *function)
{
	return pp_row_entry(function)->symbol->opening;
}

static const struct pp_row *take(struct run *run)
{
	run->len--;
	return run->at++;
}

/* `own` is room for the samples that are not those of calls. */
static struct pp_margin margin_of(const struct listing *listing, const struct pp_row *row,
				  enum pp_grouping by, struct pp_tally *own)
{
	bool any = pp_row_own_cells(listing->page.view.profile, row, by, own);

	return (struct pp_margin){ any ? own : NULL, pp_row_reach(row) };
}

/* The comment for the next `count` functions, which it uses up. */
static void print_function_totals(struct listing *listing, size_t count)
{
	const struct pp_view *view = &listing->page.view;
	struct pp_tally total[PP_MAX_CLASSES] = { 0 };
	/* The inclusive samples of several functions may overlap, and so have no sum. */
	struct pp_row sum = { .cells = total,
			      .inclusive = count == 1 ? listing->functions.at->inclusive : NULL };

	fputs(" /* ", view->out);
	for (size_t i = 0; i < count; i++) {
		const struct pp_row *function = take(&listing->functions);

		for (size_t j = 0; j < view->profile->classes.len; j++)
			pp_tally_add(&total[j], &function->cells[j]);
		op_print_name(view->out, pp_row_entry(function)->symbol->name);
		fputc(' ', view->out);
		if (count > 1) {
			pp_print_total(view, function);
			fputs(", ", view->out);
		}
	}
	fputs("total: ", view->out);
	pp_print_total(view, &sum);
	fputs(" */", view->out);
}

static void record_function(struct listing *listing)
{
	const struct pp_row *function = take(&listing->functions);
	struct pp_record record = pp_record_of("symbol", function, NULL);

	record.location = opening_of(function);
	pp_page_record(&listing->page, record,
		       (struct pp_margin){ function->cells, function->inclusive });
}

static void print_line(struct listing *listing, uint64_t line, const char *text, size_t size)
{
	const struct run *functions = &listing->functions;
	bool carriage_return = size && text[size - 1] == '\r';
	struct pp_tally own[PP_MAX_CLASSES];
	struct pp_margin margin = { 0 };
	size_t opening = 0;

	if (listing->lines.len && listing->lines.at->location.line == line)
		margin = margin_of(listing, take(&listing->lines), PP_BY_LINE, own);
	if (listing->page.view.sheet) {
		pp_page_record(&listing->page,
			       (struct pp_record){
				       "line", .location = { listing->path, (uint32_t)line },
				       .text = line <= listing->source.starts.len ? text : NULL,
				       .text_size = size - carriage_return },
			       margin);
		while (functions->len && opening_of(functions->at).line <= line)
			record_function(listing);
		return;
	}
	pp_begin_line(&listing->page, margin);
	pp_print_source_text(&listing->page, text, size - carriage_return);
	while (opening < functions->len && opening_of(&functions->at[opening]).line <= line)
		opening++;
	if (opening)
		print_function_totals(listing, opening);
	pp_end_line(&listing->page, carriage_return ? "\r\n" : "\n");
}

/* `sampled` is the last line with samples before this one, or 0. */
static bool is_shown(const struct listing *listing, uint64_t line, uint64_t sampled)
{
	uint64_t context = listing->page.annotation->context;

	return context == PP_WHOLE_CONTEXT || (sampled && line - sampled <= context) ||
	       (listing->lines.len && listing->lines.at->location.line - line <= context) ||
	       (listing->functions.len && opening_of(listing->functions.at).line == line);
}

static void print_text(struct listing *listing)
{
	struct pp_source *source = &listing->source;
	uint64_t sampled = 0, shown = 0;
	char note[64];
	size_t size;

	for (uint64_t line = 1; line <= source->starts.len; line++) {
		if (!is_shown(listing, line, sampled))
			continue;
		if (line != shown + 1 && !listing->page.view.sheet) {
			pp_begin_line(&listing->page, (struct pp_margin){ 0 });
			fprintf(listing->page.view.out, "... line %" PRIu64 "\n", line);
		}
		if (listing->lines.len && listing->lines.at->location.line == line)
			sampled = line;
		const char *text = pp_source_line(source, line, &size);

		print_line(listing, line, text, size);
		shown = line;
	}
	while (listing->lines.len) {
		uint64_t line = listing->lines.at->location.line;

		if (listing->readable)
			pp_source_check_line(source, line);
		snprintf(note, sizeof(note), "/* line %" PRIu64 ", past the end of the file */",
			 line);
		print_line(listing, line, note, strlen(note));
	}
}

static void print_body(struct listing *listing)
{
	if (listing->readable)
		print_text(listing);
	while (listing->functions.len) {
		print_function_totals(listing, 1);
		fputc('\n', listing->page.view.out);
	}
}

static void print_file_total(struct listing *listing)
{
	struct pp_page *page = &listing->page;
	struct pp_tally own[PP_MAX_CLASSES];
	FILE *out = page->view.out;

	fputs("/* \n * Total samples for file : \"", out);
	op_print_name(out, listing->path);
	fputs("\"\n * \n * ", out);
	pp_row_own_cells(page->view.profile, listing->file, PP_BY_FILE, own);
	pp_print_columns(page, (struct pp_margin){ own, pp_row_reach(listing->file) });
	fputs("\n */\n\n", out);
	if (listing->line_zero) {
		fputs("<credited to line zero> ", out);
		pp_print_columns(page, margin_of(listing, listing->line_zero, PP_BY_LINE, own));
		fprintf(out, "%*s :", 2 * ((int)page->view.profile->classes.len - 1), "");
	}
	fputc('\n', out);
}

/* A sheet has the sampled lines even of a source that cannot be read. */
static void record_file(struct listing *listing)
{
	struct pp_record record = { "file", .location.file = listing->path };
	struct pp_tally own[PP_MAX_CLASSES];

	listing->page.parent = pp_page_record(&listing->page, record,
					      margin_of(listing, listing->file, PP_BY_FILE, own));
	record.kind = "line";
	if (listing->line_zero)
		pp_page_record(&listing->page, record,
			       margin_of(listing, listing->line_zero, PP_BY_LINE, own));
	print_text(listing);
	while (listing->functions.len)
		record_function(listing);
}

static void load_source(struct listing *listing)
{
	const uint8_t *checksum =
		op_sources_checksum(&listing->page.view.profile->sources, listing->path);

	listing->readable =
		pp_source_read(&listing->source, &listing->page.annotation->sources, listing->path);
	op_vec_each(entry, &listing->file->entries)
		if (listing->readable)
			pp_source_check(&listing->source, checksum, (*entry)->image);
}

/* These two bring each file's rows together; the order of the files does not matter. */
static int compare_lines(const void *left, const void *right)
{
	const struct pp_row *a = left, *b = right;

	return OP_COMPARE((uintptr_t)a->location.file, (uintptr_t)b->location.file)
		       ?: OP_COMPARE(a->location.line, b->location.line);
}

static int compare_openings(const void *left, const void *right)
{
	const struct pp_symbol *a = pp_row_entry(left)->symbol, *b = pp_row_entry(right)->symbol;

	return OP_COMPARE((uintptr_t)a->opening.file, (uintptr_t)b->opening.file) ?:
	       OP_COMPARE(a->opening.line, b->opening.line) ?:
	       OP_COMPARE(a->vma, b->vma) ?: strcmp(a->name, b->name);
}

static struct op_location line_of(const struct pp_row *line)
{
	return line->location;
}

static struct run run_in(const struct pp_rows *rows, const char *path,
			 struct op_location (*location_of)(const struct pp_row *row))
{
	struct run run = { 0 };

	op_vec_each(row, rows) {
		if (location_of(row).file != path)
			continue;
		run.at = run.at ?: row;
		run.len++;
	}
	return run;
}

static int print_file(const struct pp_view *view, const struct pp_annotation *annotation,
		      const struct pp_row *file, const struct pp_rows *functions,
		      struct op_error *error)
{
	OP_GUARD(listing_free)
	struct listing listing = { pp_page_on(view, annotation, view->out), file,
				   .path = file->location.file };
	struct pp_copy copy;

	if (pp_row_split_inclusive(view->profile, file, PP_BY_LINE, &listing.line_rows) ||
	    pp_rows_charge(view->profile, &listing.line_rows))
		return op_fail_memory(error);
	op_vec_sort(&listing.line_rows, compare_lines);
	listing.lines = run_in(&listing.line_rows, listing.path, line_of);
	if (listing.lines.len && !listing.lines.at->location.line)
		listing.line_zero = take(&listing.lines);
	listing.functions = run_in(functions, listing.path, opening_of);
	load_source(&listing);
	if (view->sheet) {
		record_file(&listing);
		return 0;
	}
	if (!annotation->output_dir) {
		print_file_total(&listing);
		print_body(&listing);
		return 0;
	}
	/* In a copy the text comes first, so that its lines keep their numbers. */
	if (pp_copy_create(&copy, annotation->output_dir, listing.path, error))
		return -1;
	listing.page = pp_page_on(view, annotation, copy.out);
	print_body(&listing);
	print_file_total(&listing);
	pp_print_banner(&listing.page.view, annotation);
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
		op_warn(PP_WARNING "no debug information available for any of the %" PRIu64
				   " samples, in %s. Build with -g, or install the debug files.",
			total, text);
	else
		op_warn("note: %s have no line information and are not shown. They are in %s.",
			pp_format_portion(samples, total).text, text);
	return 0;
}

static int compare_files(const void *left, const void *right)
{
	const struct pp_row *a = left, *b = right;

	return pp_tally_compare(pp_row_reach(b), pp_row_reach(a))
		       ?: strcmp(a->location.file ?: "", b->location.file ?: "");
}

static uint64_t own_samples(const struct pp_profile *profile, const struct pp_row *file)
{
	struct pp_tally own[PP_MAX_CLASSES];

	pp_row_own_cells(profile, file, PP_BY_FILE, own);
	return pp_row_samples(profile, &(struct pp_row){ .cells = own });
}

/* Takes the samples without a file from *hidden. Returns -1 without memory. */
static int account_for_lineless(const struct pp_profile *profile, uint64_t *hidden)
{
	OP_GUARD(pp_row_free) struct pp_row lineless = { 0 };

	if (pp_row_init(&lineless, profile))
		return -1;
	op_vec_each(entry, &profile->all.entries)
		if (!(*entry)->location.file && (*entry)->tally.count &&
		    pp_row_add(&lineless, *entry))
			return -1;
	*hidden -= pp_row_samples(profile, &lineless);
	return lineless.entries.len ? state_lineless(profile, &lineless) : 0;
}

int pp_print_sources(const struct pp_view *view, const struct pp_annotation *annotation,
		     struct op_error *error)
{
	const struct pp_profile *profile = view->profile;
	OP_GUARD(pp_rows_free) struct pp_rows files = { 0 }, functions = { 0 };
	uint64_t total = pp_row_samples(profile, &profile->all), hidden = total;

	if (pp_row_split_inclusive(profile, &profile->all, PP_BY_FILE, &files) ||
	    pp_row_split(profile, &profile->all, PP_BY_SYMBOL, &functions) ||
	    pp_rows_charge(profile, &files) || pp_rows_charge(profile, &functions) ||
	    account_for_lineless(profile, &hidden))
		return op_fail_memory(error);
	pp_rows_keep_above(&files, profile, view->threshold);
	op_vec_sort(&files, compare_files);
	op_vec_sort(&functions, compare_openings);
	if (!annotation->output_dir)
		pp_print_banner(view, annotation);
	op_vec_each(file, &files) {
		const char *path = file->location.file;

		if (!path || !pp_source_is_wanted(&annotation->sources, path))
			continue;
		hidden -= OP_MIN(hidden, own_samples(profile, file));
		if (print_file(view, annotation, file, &functions, error))
			return -1;
	}
	if (hidden)
		op_warn("note: %s are in files that the threshold or the file filters leave out.",
			pp_format_portion(hidden, total).text);
	return 0;
}
