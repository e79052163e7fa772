// SPDX-License-Identifier: GPL-2.0-or-later
/* The format that Valgrind's manual specifies, in its version 1. */
#include <inttypes.h>

#include "config.h"
#include "pp/export/costs.h"
#include "pp/export/export.h"
#include "pp/export/words.h"

/* Each has its own numbers for names. */
enum space {
	OBJECTS = 1,
	FILES = 2,
	FUNCTIONS = 4,
};

struct printer {
	const struct pp_profile *profile;
	FILE *out;
	struct pp_costs costs;
	struct pp_columns columns[PP_MAX_CLASSES];
	uint8_t *defined;	 /* by word: the spaces that have it by now */
	uint32_t function, file; /* those in force */
};

static void printer_free(struct printer *printer)
{
	pp_costs_free(&printer->costs);
	free(printer->defined);
}

static const char *text_of(const struct printer *printer, uint32_t word)
{
	return op_pool_get(&printer->costs.words, word)->bytes;
}

/* Every name gets a number, so one that begins like a number is not taken for it. */
static void print_name(struct printer *printer, const char *key, enum space space, uint32_t word)
{
	const char *text = text_of(printer, word);

	fprintf(printer->out, "%s=(%" PRIu32 ")", key, word);
	if (!(printer->defined[word] & space))
		fprintf(printer->out, " %s%s", *text == ' ' ? "\\x20" : "", text + (*text == ' '));
	fputc('\n', printer->out);
	printer->defined[word] |= space;
}

static void print_cells(const struct printer *printer, const struct pp_tally *cells)
{
	for (size_t i = 0; i < printer->profile->classes.len; i++)
		fprintf(printer->out, " %" PRIu64 " %" PRIu64, cells[i].weight, cells[i].count);
	fputc('\n', printer->out);
}

static void print_text(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	op_print_name(out, text);
	fputs(after, out);
}

/* callgrind_annotate takes the "events" line for the header's last, and sorts by its first name. */
static void print_events(const struct printer *printer)
{
	const struct pp_profile *profile = printer->profile;
	FILE *out = printer->out;

	for (size_t i = 0; i < profile->classes.len; i++) {
		const struct op_event *event = profile->classes.at[i].event;

		fprintf(out, "event: %s", text_of(printer, printer->columns[i].weight));
		print_text(out, " : ", event->name,
			   event->flags & OP_EVENT_NANOSECONDS ? " (nanoseconds)\n"
							       : " (events)\n");
		fprintf(out, "event: %s", text_of(printer, printer->columns[i].count));
		print_text(out, " : ", event->name, " (samples)\n");
	}
	fputs("events:", out);
	for (size_t i = 0; i < profile->classes.len; i++)
		fprintf(out, " %s %s", text_of(printer, printer->columns[i].weight),
			text_of(printer, printer->columns[i].count));
	fputc('\n', out);
}

static void print_header(const struct printer *printer, const struct op_list *remarks)
{
	const struct pp_profile *profile = printer->profile;
	FILE *out = printer->out;

	fputs("# callgrind format\nversion: 1\ncreator: opexport " PACKAGE_VERSION " (Oprism)\n",
	      out);
	if (profile->recording && *profile->recording->command)
		print_text(out, "cmd: ", profile->recording->command, "\n");
	op_vec_each(remark, remarks)
		print_text(out, "desc: Oprism: ", *remark, "\n");
	if (profile->ends.stacks)
		fputs("desc: Calls: each call site counts as 1, since samples do not tell how "
		      "often "
		      "it ran.\n",
		      out);
	fputs("positions: instr line\n", out);
	print_events(printer);
	fputs("summary:", out);
	print_cells(printer, profile->stacks->total);
}

static void print_line(struct printer *printer, const struct pp_cost_line *line)
{
	const struct pp_cost_place *place = &line->place;
	const struct pp_cost_function *functions = printer->costs.functions.at;
	const struct pp_cost_function *function = &functions[place->function - 1];

	if (printer->function != place->function) {
		fputc('\n', printer->out);
		print_name(printer, "ob", OBJECTS, function->object);
		print_name(printer, "fl", FILES, function->file);
		print_name(printer, "fn", FUNCTIONS, function->name);
		printer->function = place->function;
		printer->file = function->file;
	}
	if (printer->file != place->file)
		print_name(printer, place->file == function->file ? "fe" : "fi", FILES,
			   place->file);
	printer->file = place->file;
	if (place->callee) {
		const struct pp_cost_function *callee = &functions[place->callee - 1];

		/* callgrind_annotate shows a line's calls only if the line has a cost of its own.
		 */
		fprintf(printer->out, "0x%" PRIx64 " %" PRIu32 " 0\n", place->address, place->line);
		if (callee->object != function->object)
			print_name(printer, "cob", OBJECTS, callee->object);
		if (callee->file != place->file || place->file != function->file)
			print_name(printer, "cfi", FILES, callee->file);
		print_name(printer, "cfn", FUNCTIONS, callee->name);
		fprintf(printer->out, "calls=1 0x%" PRIx64 " %" PRIu32 "\n", callee->address,
			callee->line);
	}
	fprintf(printer->out, "0x%" PRIx64 " %" PRIu32, place->address, place->line);
	print_cells(printer, &printer->costs.cells.at[line->cells]);
}

int pp_export_callgrind(const struct pp_export *export, struct op_error *error)
{
	const struct pp_profile *profile = export->profile;
	OP_GUARD(printer_free) struct printer printer = { .profile = profile, .out = export->out };

	if (pp_costs_build(&printer.costs, profile->stacks) ||
	    pp_name_columns(&printer.costs.words, profile, true, printer.columns))
		return op_fail_memory(error);
	printer.defined = calloc(printer.costs.words.entries.len + 1, sizeof(*printer.defined));
	if (!printer.defined)
		return op_fail_memory(error);
	print_header(&printer, export->notices);
	op_vec_each(line, &printer.costs.lines)
		print_line(&printer, line);
	fputs("\ntotals:", export->out);
	print_cells(&printer, profile->stacks->total);
	return 0;
}
