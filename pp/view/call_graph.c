// SPDX-License-Identifier: GPL-2.0-or-later
/* The views of stacks that list each function once: the call graph, and the inclusive table. */
#include "pp/model/graph.h"
#include "pp/view/table.h"

enum {
	RULE_WIDTH = 79,
	ARC_INDENT = 2,
};

static void add_rows(const struct pp_profile *profile, const struct pp_row *rows, size_t count,
		     struct pp_tally *sum)
{
	for (size_t row = 0; row < count; row++)
		for (size_t i = 0; i < profile->classes.len; i++)
			pp_tally_add(&sum[i], &rows[row].cells[i]);
}

static void print_row(struct pp_table *table, const struct pp_row *row,
		      const struct pp_tally *whole, struct pp_tally *running, const char *suffix)
{
	pp_table_function(table, row, whole, running);
	pp_table_symbol(table, pp_row_entry(row)->symbol);
	fputs(suffix, table->view->out);
	pp_table_end_row(table);
}

static void print_rule(FILE *out)
{
	for (int i = 0; i < RULE_WIDTH; i++)
		fputc('-', out);
	fputc('\n', out);
}

/* The indented rows on one side of a function. */
struct side {
	const struct pp_view *view;
	const struct pp_rows *arcs;
	const struct pp_row *self; /* among callees; otherwise NULL */
	struct pp_tally sum[PP_MAX_CLASSES], running[PP_MAX_CLASSES];
};

static struct side side_of(const struct pp_view *view, const struct pp_rows *arcs,
			   const struct pp_row *self)
{
	struct side side = { view, arcs, .self = self };

	add_rows(view->profile, arcs->at, arcs->len, side.sum);
	add_rows(view->profile, self, self != NULL, side.sum);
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
	print_row(table, arc, view->global_percent ? view->profile->stacks->total : side->sum,
		  side->running, arc == side->self ? " [self]" : "");
}

static void print_side(struct pp_table *table, struct side side)
{
	const struct pp_row *self = side.self;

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
	add_rows(profile, functions.at, functions.len, total);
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
	print_rule(view->out);
	op_vec_each(function, &functions) {
		const struct pp_neighbours *arcs = &graph.at[pp_row_function(profile, function)];

		print_side(&table, side_of(view, &arcs->callers, NULL));
		print_row(&table, function, view->global_percent ? profile->stacks->total : total,
			  running, "");
		print_side(&table, side_of(view, &arcs->callees, function));
		print_rule(view->out);
	}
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
		print_row(&table, function, total, NULL, "");
	return 0;
}
