// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/annotation.h"

#include <inttypes.h>
#include <string.h>

#include "pp/view/format.h"

#define HOT_PERCENT 5
#define WARM_PERCENT 0.5
#define HOT_COLOUR "\033[31m"
#define WARM_COLOUR "\033[33m"
#define NO_COLOUR "\033[0m"

enum {
	CELL_WIDTH = 14
};

void pp_annotation_free(struct pp_annotation *annotation)
{
	free(annotation->output_dir);
	pp_source_search_free(&annotation->sources);
	pp_objdump_free(&annotation->objdump);
}

static void print_word(FILE *out, const char *word)
{
	op_print_name(out, word);
	fputc(' ', out);
}

static void describe_assembly(FILE *out, const struct op_list *parameters)
{
	fputs(" * Output annotated assembly listing with samples\n", out);
	if (!parameters->len)
		return;
	fputs(" * Passing the following additional arguments to objdump ; \"", out);
	op_vec_each(word, parameters)
		print_word(out, *word);
	fputs("\"\n", out);
}

static void describe_source(FILE *out, double threshold)
{
	fputs(" * Output annotated source file with samples\n", out);
	if (threshold > 0)
		fprintf(out, " * Output files where samples count reach %g%% of the samples\n",
			threshold);
	else
		fputs(" * Output all files\n", out);
}

void pp_print_banner(const struct pp_view *view, const struct pp_annotation *annotation)
{
	FILE *out = view->out;

	if (view->sheet)
		return;
	fputs("/* \n * Command line: ", out);
	for (char **word = annotation->command_line; *word; word++)
		print_word(out, *word);
	fputs("\n * " PP_BANNER_MARK, out);
	if (annotation->assembly)
		describe_assembly(out, &annotation->objdump.words);
	else
		describe_source(out, view->threshold);
	if (annotation->inclusive)
		fprintf(out,
			" * Columns: a line's own samples, then with those of the code %s there\n",
			view->profile->stacks ? "called or inlined" : "inlined");
	fputs(" * \n", out);
	pp_print_preamble(view, " * ");
	fputs(" */\n", out);
}

void pp_print_cells(const struct pp_view *view, const struct pp_tally *cells)
{
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		const struct pp_tally *total = &pp_row_reach(&view->profile->all)[i];

		/* A count that fills its cell must not run into the percentage before it. */
		fprintf(view->out, "%s%6" PRIu64 " %s", i && cells[i].count > 99999 ? " " : "",
			cells[i].count, pp_format_share(&cells[i], total).text);
		if (view->confidence)
			fprintf(view->out, " %*s", PP_INTERVAL_WIDTH,
				pp_format_interval(&cells[i], total).text);
	}
}

void pp_print_total(const struct pp_view *view, const struct pp_row *function)
{
	pp_print_cells(view, function->cells);
	if (!function->inclusive)
		return;
	fputs(" |", view->out);
	pp_print_cells(view, function->inclusive);
}

struct pp_page pp_page_on(const struct pp_view *view, const struct pp_annotation *annotation,
			  FILE *out)
{
	struct pp_page page = { *view, annotation, .terminal = isatty(fileno(out)) };

	page.view.out = out;
	page.colourful = page.terminal && !*(getenv("NO_COLOR") ?: "") &&
			 strcmp(getenv("TERM") ?: "", "dumb") != 0;
	return page;
}

static void print_cells_or_blanks(const struct pp_view *view, const struct pp_tally *cells)
{
	int width = CELL_WIDTH + (view->confidence ? PP_INTERVAL_WIDTH + 1 : 0);

	if (cells)
		pp_print_cells(view, cells);
	else
		fprintf(view->out, "%*s", (int)view->profile->classes.len * width, "");
}

void pp_print_columns(const struct pp_page *page, struct pp_margin margin)
{
	print_cells_or_blanks(&page->view, margin.own);
	if (!page->annotation->inclusive)
		return;
	fputs(" |", page->view.out);
	print_cells_or_blanks(&page->view, margin.inclusive);
}

size_t pp_page_record(const struct pp_page *page, struct pp_record record, struct pp_margin margin)
{
	static const struct pp_tally none[PP_MAX_CLASSES];

	record.parent = page->parent;
	record.application = NULL;
	record.own = margin.own ?: none;
	record.inclusive = page->annotation->inclusive ? margin.inclusive ?: record.own : NULL;
	record.whole = pp_row_reach(&page->view.profile->all);
	return pp_sheet_add(page->view.sheet, record);
}

static const char *colour_of(const struct pp_profile *profile, const struct pp_tally *cells)
{
	double highest = 0;

	for (size_t i = 0; cells && i < profile->classes.len; i++)
		highest = OP_MAX(highest, pp_percent(cells[i].weight,
						     pp_row_reach(&profile->all)[i].weight));
	return highest >= HOT_PERCENT ? HOT_COLOUR : highest >= WARM_PERCENT ? WARM_COLOUR : NULL;
}

void pp_begin_line(struct pp_page *page, struct pp_margin margin)
{
	const struct pp_profile *profile = page->view.profile;
	const char *colour =
		page->colourful ? colour_of(profile, margin.inclusive ?: margin.own) : NULL;

	page->coloured = colour;
	if (colour)
		fputs(colour, page->view.out);
	pp_print_columns(page, margin);
	fprintf(page->view.out, "%*s :", 2 * ((int)profile->classes.len - 1), "");
}

void pp_end_line(struct pp_page *page, const char *newline)
{
	if (page->coloured)
		fputs(NO_COLOUR, page->view.out);
	fputs(newline, page->view.out);
}

void pp_print_source_text(const struct pp_page *page, const char *text, size_t size)
{
	if (page->terminal)
		op_print_escaped(page->view.out, text, size, "\t");
	else
		fwrite(text, 1, size, page->view.out);
}
