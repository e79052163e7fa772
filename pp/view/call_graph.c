// SPDX-License-Identifier: GPL-2.0-or-later
/* The views of stacks that list each function once: the call graph, and the inclusive table. */
#include <string.h>

#include "pp/model/graph.h"
#include "pp/view/sheet.h"
#include "pp/view/table.h"

enum {
	RULE_WIDTH = 79,
	ARC_INDENT = 2,
};

/* In a sheet, an arc has the row of its function for a parent. */
static void print_row(struct pp_table *table, const char *kind, size_t parent,
		      const struct pp_row *row, const struct pp_tally *whole,
		      struct pp_tally *running)
{
	if (table->view->sheet) {
		struct pp_record record = pp_record_of(kind, row, whole);

		record.parent = parent;
		pp_sheet_add(table->view->sheet, record);
		return;
	}
	pp_table_function(table, row, whole, running);
	pp_table_symbol(table, pp_row_entry(row)->symbol);
	fputs(strcmp(kind, "self") == 0 ? " [self]" : "", table->view->out);
	pp_table_end_row(table);
}

static void print_rule(const struct pp_view *view)
{
	if (view->sheet)
		return;
	for (int i = 0; i < RULE_WIDTH; i++)
		fputc('-', view->out);
	fputc('\n', view->out);
}

/* The indented rows on one side of a function. */
struct side {
	const struct pp_view *view;
	const struct pp_rows *arcs;
	const struct pp_row *self; /* among callees; otherwise NULL */
	size_t parent;
	struct pp_tally sum[PP_MAX_CLASSES], running[PP_MAX_CLASSES];
};

static struct side side_of(const struct pp_view *view, const struct pp_rows *arcs,
			   const struct pp_row *self)
{
	struct side side = { view, arcs, .self = self };

	pp_rows_add(view->profile, arcs->at, arcs->len, side.sum);
	pp_rows_add(view->profile, self, self != NULL, side.sum);
	return side;
}

static bool is_shown(const struct side *side, const struct pp_row *arc)
{
	return pp_row_reaches(side->view->profile, arc, side->sum, side->view->threshold);
}

static void fit_side(struct pp_table *table, struct side side)
{
	op_vec_each(arc, side.arcs)
		if (is_shown(&side, arc))
			pp_table_fit(table, pp_row_entry(arc));
}

static void print_arc(struct pp_table *table, struct side *side, const struct pp_row *arc)
{
	const struct pp_view *view = table->view;

	if (!is_shown(side, arc))
		return;
	table->padding = ARC_INDENT;
	print_row(table,
		  arc == side->self ? "self"
		  : side->self	    ? "callee"
				    : "caller",
		  side->parent, arc,
		  view->global_percent ? view->profile->stacks->total : side->sum, side->running);
}

static void print_side(struct pp_table *table, struct side side, size_t parent)
{
	const struct pp_row *self = side.self;

	side.parent = parent;
	op_vec_each(arc, side.arcs) {
		if (self && pp_tally_compare(self->cells, arc->cells) > 0) {
			print_arc(table, &side, self);
			self = NULL;
		}
		print_arc(table, &side, arc);
	}
	if (self)
		print_arc(table, &side, self);
}

/* In a sheet the function comes first, as every parent does. */
static void print_block(struct pp_table *table, const struct pp_row *function,
			const struct pp_neighbours *arcs, const struct pp_tally *whole,
			struct pp_tally *running)
{
	const struct pp_view *view = table->view;
	size_t id = view->sheet ? view->sheet->rows + 1 : 0;

	if (!view->sheet)
		print_side(table, side_of(view, &arcs->callers, NULL), id);
	print_row(table, "symbol", 0, function, whole, running);
	if (view->sheet)
		print_side(table, side_of(view, &arcs->callers, NULL), id);
	print_side(table, side_of(view, &arcs->callees, function), id);
	print_rule(view);
}

int pp_print_call_graph(const struct pp_view *view, struct op_error *error)
{
	const enum pp_grouping by = PP_BY_APPLICATION_AND_SYMBOL;
	const struct pp_profile *profile = view->profile;
	struct pp_tally total[PP_MAX_CLASSES] = { 0 }, running[PP_MAX_CLASSES] = { 0 };
	OP_GUARD(pp_rows_free) struct pp_rows functions = { 0 };
	OP_GUARD(pp_graph_free) struct pp_graph graph = { 0 };
	struct pp_table table = pp_table_for(view);

	if (pp_graph_functions(profile, false, &functions) || pp_graph_arcs(profile, &graph))
		return op_fail_memory(error);
	pp_rows_add(profile, functions.at, functions.len, total);
	pp_rows_keep_reaching(&functions, profile, total, view->threshold);
	pp_rows_sort(&functions, by, &view->order);
	op_vec_each(function, &functions) {
		struct pp_neighbours *arcs = &graph.at[pp_row_function(profile, function)];

		pp_rows_sort(&arcs->callers, by, &(struct pp_order){ .reverse = true });
		pp_rows_sort(&arcs->callees, by, &(struct pp_order){ 0 });
		pp_table_fit(&table, pp_row_entry(function));
		fit_side(&table, side_of(view, &arcs->callers, NULL));
		fit_side(&table, side_of(view, &arcs->callees, function));
	}
	pp_table_headings(&table);
	print_rule(view);
	op_vec_each(function, &functions)
		print_block(&table, function, &graph.at[pp_row_function(profile, function)],
			    view->global_percent ? profile->stacks->total : total, running);
	return 0;
}

int pp_print_children(const struct pp_view *view, struct op_error *error)
{
	const struct pp_tally *total = view->profile->stacks->total;
	OP_GUARD(pp_rows_free) struct pp_rows functions = { 0 };
	struct pp_table table = pp_table_for(view);

	if (pp_graph_functions(view->profile, true, &functions))
		return op_fail_memory(error);
	pp_rows_keep_reaching(&functions, view->profile, total, view->threshold);
	pp_rows_sort(&functions, PP_BY_APPLICATION_AND_SYMBOL, &view->order);
	table.inclusive = true;
	op_vec_each(function, &functions)
		pp_table_fit(&table, pp_row_entry(function));
	pp_table_headings(&table);
	op_vec_each(function, &functions)
		print_row(&table, "symbol", 0, function, total, NULL);
	return 0;
}
