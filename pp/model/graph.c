// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/graph.h"

#include <string.h>

int pp_function_row(const struct pp_profile *profile, uint32_t function, struct pp_row *row)
{
	return pp_row_init(row, profile)
		       ?: pp_row_add(row, &profile->stacks->functions.at[function]);
}

static struct pp_row *add_row(const struct pp_profile *profile, uint32_t function,
			      struct pp_rows *rows)
{
	struct pp_row *row = op_vec_add(rows);

	return row && !pp_function_row(profile, function, row) ? row : NULL;
}

static uint32_t function_of(const struct pp_stacks *stacks, const struct pp_node *node)
{
	return stacks->calls.at[node->label].function;
}

int pp_graph_functions(const struct pp_profile *profile, bool inclusive, struct pp_rows *rows)
{
	const struct pp_stacks *stacks = profile->stacks;
	op_auto_free uint32_t *covered = calloc(stacks->functions.len, sizeof(*covered));
	size_t kept = 0;

	if (!covered)
		return -1;
	for (uint32_t function = 0; function < stacks->functions.len; function++) {
		struct pp_row *row = add_row(profile, function, rows);

		if (!row || (inclusive && pp_row_init_inclusive(row, profile)))
			return -1;
	}
	for (uint32_t rank = 1; rows->at && rank < stacks->tree.nodes.len; rank++) {
		const struct pp_node *node = pp_tree_at(&stacks->tree, rank);
		uint32_t function = function_of(stacks, node);
		struct pp_row *row = &rows->at[function];

		pp_tree_add_own(&stacks->tree, node, row->cells);
		if (inclusive)
			pp_tree_add_once(&stacks->tree, node, &covered[function], row->inclusive);
	}
	op_vec_each(row, rows) {
		if (pp_row_entry(row)->symbol->wanted)
			rows->at[kept++] = *row;
		else
			pp_row_free(row);
	}
	rows->len = kept;
	return 0;
}

/* One occurrence of an arc. */
struct crossing {
	uint32_t caller, callee, rank;
	const struct pp_trace *counted; /* by OProfile; or NULL for a node of the tree */
};

static int compare_crossings(const void *left, const void *right)
{
	const struct crossing *a = left, *b = right;

	return OP_COMPARE(a->caller, b->caller) ?: OP_COMPARE(a->callee, b->callee) ?:
	       OP_COMPARE(a->rank, b->rank);
}

/* Returns how many it has added: one, or none where the two may be different functions. */
static size_t add_crossing(const struct pp_stacks *stacks, const struct pp_node *node,
			   const struct pp_trace *counted, struct crossing *crossing)
{
	if (!node->parent)
		return 0;
	uint32_t caller = function_of(stacks, &stacks->tree.nodes.at[node->parent]);
	uint32_t callee = function_of(stacks, node);

	*crossing = (struct crossing){ caller, callee, node->rank, counted };
	return caller != callee || !pp_is_catch_all(stacks->functions.at[callee].symbol);
}

static size_t list_crossings(const struct pp_profile *profile, struct crossing *crossings)
{
	const struct pp_stacks *stacks = profile->stacks;
	size_t count = 0;

	op_vec_each(node, &stacks->tree.nodes)
		count += add_crossing(stacks, node, NULL, crossings + count);
	op_vec_each(trace, &profile->traces.all)
		if (trace->arc && trace->entry)
			count += add_crossing(stacks, &stacks->tree.nodes.at[trace->node], trace,
					      crossings + count);
	qsort(crossings, count, sizeof(*crossings), compare_crossings);
	return count;
}

static int add_neighbour(const struct pp_profile *profile, uint32_t function, struct pp_rows *rows,
			 uint32_t neighbour, const struct pp_tally *cells)
{
	if (!profile->stacks->functions.at[function].symbol->wanted)
		return 0;
	struct pp_row *row = add_row(profile, neighbour, rows);

	if (row)
		memcpy(row->cells, cells, profile->classes.len * sizeof(*cells));
	return row ? 0 : -1;
}

int pp_graph_arcs(const struct pp_profile *profile, struct pp_graph *graph)
{
	const struct pp_tree *tree = &profile->stacks->tree;
	op_auto_free struct crossing *all = calloc(
		tree->nodes.len + (profile->has_arcs ? profile->traces.all.len : 0), sizeof(*all));

	if (!all || !op_vec_extend(graph, profile->stacks->functions.len))
		return -1;
	size_t count = list_crossings(profile, all);

	for (size_t i = 0; i < count;) {
		struct pp_tally cells[PP_MAX_CLASSES] = { 0 };
		uint32_t caller = all[i].caller, callee = all[i].callee, covered = 0;

		for (; i < count && all[i].caller == caller && all[i].callee == callee; i++) {
			const struct pp_trace *counted = all[i].counted;

			if (counted)
				pp_tally_add(&cells[counted->entry->class], &counted->tally);
			else
				pp_tree_add_once(tree, pp_tree_at(tree, all[i].rank), &covered,
						 cells);
		}
		if (add_neighbour(profile, caller, &graph->at[caller].callees, callee, cells) ||
		    add_neighbour(profile, callee, &graph->at[callee].callers, caller, cells))
			return -1;
	}
	return 0;
}

void pp_graph_free(struct pp_graph *graph)
{
	op_vec_each(neighbours, graph) {
		pp_rows_free(&neighbours->callers);
		pp_rows_free(&neighbours->callees);
	}
	op_vec_free(graph);
}
