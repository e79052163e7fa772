// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Rows are indented only where the tree forks, and by a bounded amount, so a row's length does not
 * grow with its depth. A long chain of callers is spelled out only once.
 */
#include "pp/model/branches.h"
#include "pp/view/sheet.h"
#include "pp/view/table.h"

enum {
	MAX_INDENTS = 20,      /* after so many, they begin again behind their number */
	MAX_REPEATED_ROWS = 8, /* of a chain of callers that has been shown */
};

/* Branches that have one parent. */
struct fork {
	struct pp_branches branches;
	size_t next;
	size_t parent; /* its row, or 0 */
};

struct printer {
	struct pp_table table;
	struct pp_outline outline;
	OP_VEC(struct fork) forks; /* from the top to the current row */
	size_t rows;
	size_t *shown; /* by node: the row from which its chain of callers is spelled out, or 0 */
};

static void printer_free(struct printer *printer)
{
	op_vec_each(fork, &printer->forks)
		pp_branches_free(&fork->branches);
	op_vec_free(&printer->forks);
	pp_outline_free(&printer->outline);
	free(printer->shown);
}

static void print_indent(const struct printer *printer, bool begins, FILE *out)
{
	size_t count = printer->forks.len, skipped = (count - 1) / MAX_INDENTS * MAX_INDENTS;

	if (skipped)
		fprintf(out, "[%zu] ", skipped);
	for (size_t i = skipped; i < count; i++) {
		const struct fork *fork = &printer->forks.at[i];
		bool last = fork->next == fork->branches.len;

		if (begins && i + 1 == count)
			fputs(last ? "`- " : "|- ", out);
		else
			fputs(last ? "   " : "|  ", out);
	}
}

static void add_record(const struct printer *printer, const struct pp_branch *branch, bool begins,
		       size_t same_as)
{
	const struct pp_view *view = printer->table.view;
	struct pp_record record =
		pp_record_of("symbol", &branch->row, view->profile->stacks->total);

	record.parent =
		begins ? printer->forks.at[printer->forks.len - 1].parent : printer->rows - 1;
	record.recursive = branch->recursive;
	record.same_as = same_as;
	if (printer->outline.callers) {
		record.inclusive = pp_row_reach(&branch->row);
		record.own = NULL;
	}
	pp_sheet_add(view->sheet, record);
}

/* Returns whether what lies below the branch has still to be shown. */
static bool print_branch(struct printer *printer, const struct pp_branch *branch, bool begins)
{
	struct pp_table *table = &printer->table;
	FILE *out = table->view->out;
	uint32_t node = branch->strands.at->node;
	uint32_t callers = printer->outline.tree.nodes.at[node].depth - 1;
	bool is_chain = printer->outline.callers && branch->strands.len == 1;
	size_t same_as = is_chain && callers > MAX_REPEATED_ROWS ? printer->shown[node] : 0;

	printer->rows++;
	if (is_chain && !same_as)
		printer->shown[node] = printer->rows;
	if (table->view->sheet) {
		add_record(printer, branch, begins, same_as);
		return !same_as;
	}
	pp_table_function(table, &branch->row, table->view->profile->stacks->total, NULL);
	print_indent(printer, begins, pp_table_last_cell(table));
	pp_table_symbol(table, pp_row_entry(&branch->row)->symbol);
	if (branch->recursive)
		fputs(" (recursive)", out);
	if (same_as)
		fprintf(out, " (and %u callers, as in row %zu)", callers, same_as);
	pp_table_end_row(table);
	return !same_as;
}

/* These return -1 without memory. */

/* Prints a branch, which it takes over, and all that follows it up to the next fork. */
static int print_run(struct printer *printer, struct pp_branch *first)
{
	OP_GUARD(pp_branch_free) struct pp_branch branch = *first;

	*first = (struct pp_branch){ 0 };
	for (bool begins = true; print_branch(printer, &branch, begins); begins = false) {
		OP_GUARD(pp_branches_free) struct pp_branches below = { 0 };

		if (pp_outline_open(&printer->outline, &branch, &below))
			return -1;
		if (!below.len)
			break;
		if (below.len > 1) {
			if (op_vec_push(&printer->forks,
					((struct fork){ below, .parent = printer->rows })))
				return -1;
			below = (struct pp_branches){ 0 };
			break;
		}
		pp_branch_free(&branch);
		branch = below.at[--below.len];
	}
	return 0;
}

static int print_forks(struct printer *printer)
{
	struct fork *fork = op_vec_add(&printer->forks);

	if (!fork || pp_outline_open(&printer->outline, NULL, &fork->branches))
		return -1;
	while (printer->forks.len && !ferror(printer->table.view->out)) {
		fork = &printer->forks.at[printer->forks.len - 1];
		if (fork->next == fork->branches.len) {
			pp_branches_free(&fork->branches);
			printer->forks.len--;
		} else if (print_run(printer, &fork->branches.at[fork->next++])) {
			return -1;
		}
	}
	return 0;
}

int pp_print_tree(const struct pp_view *view, bool callers, struct op_error *error)
{
	OP_GUARD(printer_free)
	struct printer printer = {
		.table = pp_table_for(view),
		.outline = { view->profile, callers, view->threshold, .order = &view->order },
	};

	if (pp_outline_begin(&printer.outline))
		return op_fail_memory(error);
	printer.shown = calloc(printer.outline.tree.nodes.len, sizeof(*printer.shown));
	printer.table.inclusive = !callers;
	op_vec_each(function, &view->profile->stacks->functions)
		pp_table_fit(&printer.table, function);
	pp_table_headings(&printer.table);
	return !printer.shown || print_forks(&printer) ? op_fail_memory(error) : 0;
}
