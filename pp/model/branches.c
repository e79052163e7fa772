// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/branches.h"

int pp_outline_begin(struct pp_outline *outline)
{
	const struct pp_stacks *stacks = outline->profile->stacks;
	op_auto_free struct pp_relabel *labels = calloc(stacks->calls.len, sizeof(*labels));

	if (!labels)
		return -1;
	for (size_t i = 0; i < stacks->calls.len; i++)
		labels[i] = (struct pp_relabel){ stacks->calls.at[i].function, .merges = true };
	return pp_tree_fold(&outline->tree, &stacks->tree, labels);
}

struct opener {
	const struct pp_outline *outline;
	struct pp_branches *branches;
	struct op_map places; /* from a function to its branch's index plus 1 */
};

static void opener_free(struct opener *opener)
{
	op_map_free(&opener->places);
}

static int follow(struct opener *opener, struct pp_strand strand)
{
	const struct pp_profile *profile = opener->outline->profile;
	const struct pp_tree *tree = &opener->outline->tree;
	const struct pp_node *node = &tree->nodes.at[strand.node];
	struct op_map_slot *place = op_map_put(&opener->places, node->label);

	if (!place)
		return -1;
	if (!place->number) {
		struct pp_branch *new = op_vec_add(opener->branches);

		if (!new || pp_function_row(profile, node->label, &new->row) ||
		    pp_row_init_inclusive(&new->row, profile))
			return -1;
		place->number = opener->branches->len;
	}
	struct pp_branch *branch = &opener->branches->at[place->number - 1];

	if (opener->outline->callers) {
		pp_tree_add_own(tree, &tree->nodes.at[strand.start], branch->row.inclusive);
	} else {
		pp_tree_add_own(tree, node, branch->row.cells);
		pp_tree_add_total(tree, node, branch->row.inclusive);
	}
	branch->recursive |= node->repeated && !pp_is_catch_all(pp_row_entry(&branch->row)->symbol);
	return op_vec_push(&branch->strands, strand);
}

static int follow_callees(struct opener *opener, const struct pp_branch *branch)
{
	const struct pp_tree *tree = &opener->outline->tree;
	const struct pp_node *node = &tree->nodes.at[branch ? branch->strands.at->node : 0];

	for (uint32_t rank = node->rank + 1; rank < node->end; rank = pp_tree_at(tree, rank)->end)
		if (follow(opener, (struct pp_strand){ .node = tree->ranked[rank] }))
			return -1;
	return 0;
}

static int follow_sampled(struct opener *opener)
{
	const struct pp_tree *tree = &opener->outline->tree;
	op_auto_free bool *seen = calloc(tree->nodes.len, sizeof(*seen));

	if (!seen)
		return -1;
	op_vec_each(charge, &tree->charges) {
		if (!seen[charge->node] &&
		    follow(opener, (struct pp_strand){ charge->node, charge->node }))
			return -1;
		seen[charge->node] = true;
	}
	return 0;
}

static int follow_callers(struct opener *opener, const struct pp_branch *branch)
{
	if (!branch)
		return follow_sampled(opener);
	op_vec_each(strand, &branch->strands) {
		uint32_t caller = opener->outline->tree.nodes.at[strand->node].parent;

		if (caller && follow(opener, (struct pp_strand){ caller, strand->start }))
			return -1;
	}
	return 0;
}

static int compare_branches(const void *left, const void *right, void *order)
{
	const struct pp_branch *a = left, *b = right;

	return pp_row_compare(&a->row, &b->row, PP_BY_APPLICATION_AND_SYMBOL, order);
}

int pp_outline_open(const struct pp_outline *outline, const struct pp_branch *branch,
		    struct pp_branches *below)
{
	const struct pp_profile *profile = outline->profile;
	OP_GUARD(opener_free) struct opener opener = { outline, .branches = below };
	size_t kept = 0;

	if (outline->callers ? follow_callers(&opener, branch) : follow_callees(&opener, branch))
		return -1;
	op_vec_each(each, below) {
		const struct pp_row *row = &each->row;

		if (pp_row_samples(profile, &(struct pp_row){ .cells = row->inclusive }) &&
		    pp_row_reaches(profile, row, profile->stacks->total, outline->threshold))
			below->at[kept++] = *each;
		else
			pp_branch_free(each);
	}
	below->len = kept;
	if (kept > 1)
		qsort_r(below->at, kept, sizeof(*below->at), compare_branches,
			(void *)outline->order);
	return 0;
}

void pp_outline_free(struct pp_outline *outline)
{
	pp_tree_free(&outline->tree);
}

void pp_branch_free(struct pp_branch *branch)
{
	pp_row_free(&branch->row);
	op_vec_free(&branch->strands);
}

void pp_branches_free(struct pp_branches *branches)
{
	op_vec_each(branch, branches)
		pp_branch_free(branch);
	op_vec_free(branches);
}
