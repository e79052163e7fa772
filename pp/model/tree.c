// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/tree.h"

static uint64_t pair(uint64_t high, uint32_t low)
{
	return high << 32 | low;
}

int pp_tree_begin(struct pp_tree *tree, size_t classes)
{
	tree->classes = classes;
	return op_vec_add(&tree->nodes) ? 0 : -1;
}

uint32_t pp_tree_child(struct pp_tree *tree, uint32_t parent, uint32_t label)
{
	struct op_map_slot *slot = op_map_put(&tree->children, pair(parent, label));
	struct pp_node child = { parent, label, .depth = tree->nodes.at[parent].depth + 1 };

	if (slot && !slot->number && tree->nodes.len < INT32_MAX &&
	    !op_vec_push(&tree->nodes, child))
		slot->number = tree->nodes.len - 1;
	return slot ? (uint32_t)slot->number : 0;
}

int pp_tree_charge(struct pp_tree *tree, uint32_t node, uint32_t class,
		   const struct pp_tally *tally)
{
	return op_vec_push(&tree->charges, ((struct pp_charge){ 0, node, class, *tally }));
}

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct pp_node *nodes = context;
	const struct pp_node *a = &nodes[*(const uint32_t *)left];
	const struct pp_node *b = &nodes[*(const uint32_t *)right];

	return OP_COMPARE(a->parent, b->parent) ?: OP_COMPARE(a->label, b->label);
}

static void rank_nodes(struct pp_tree *tree)
{
	struct pp_node *nodes = tree->nodes.at;
	uint32_t count = (uint32_t)tree->nodes.len, *order = tree->ranked;

	/* Until a node has its rank, `end` holds the number of its descendants. */
	for (uint32_t id = count - 1; id; id--) {
		nodes[nodes[id].parent].end += nodes[id].end + 1;
		order[id] = id;
	}
	qsort_r(order + 1, count - 1, sizeof(*order), compare_siblings, nodes);
	nodes->end = count;
	for (uint32_t i = 1; i < count; i++) {
		struct pp_node *node = &nodes[order[i]], *before = &nodes[order[i - 1]];
		bool follows = i > 1 && before->parent == node->parent;

		node->rank = follows ? before->end : nodes[node->parent].rank + 1;
		node->end += node->rank + 1;
	}
	for (uint32_t id = 0; id < count; id++)
		tree->ranked[nodes[id].rank] = id;
}

static int compare_charges(const void *left, const void *right)
{
	const struct pp_charge *a = left, *b = right;

	return OP_COMPARE(a->key, b->key);
}

int pp_tree_finish(struct pp_tree *tree)
{
	size_t count = tree->charges.len;

	op_map_free(&tree->children);
	tree->ranked = calloc(tree->nodes.len, sizeof(*tree->ranked));
	tree->sums = calloc(2 * count + 1, sizeof(*tree->sums));
	if (!tree->ranked || !tree->sums)
		return -1;
	rank_nodes(tree);
	op_vec_each(charge, &tree->charges)
		charge->key = pair(charge->class, tree->nodes.at[charge->node].rank + 1);
	op_vec_sort(&tree->charges, compare_charges);
	for (size_t i = 0; i < count; i++)
		tree->sums[count + i] = tree->charges.at[i].tally;
	for (size_t i = 2 * count; i > 2; i--)
		pp_tally_add(&tree->sums[(i - 1) / 2], &tree->sums[i - 1]);
	return 0;
}

int pp_tree_fold(struct pp_tree *tree, const struct pp_tree *from, const struct pp_relabel *labels)
{
	op_auto_free uint32_t *moved = calloc(from->nodes.len, sizeof(*moved));

	if (!moved || pp_tree_begin(tree, from->classes))
		return -1;
	for (size_t id = 1; id < from->nodes.len; id++) {
		struct pp_relabel new = labels[from->nodes.at[id].label];
		uint32_t parent = moved[from->nodes.at[id].parent];
		bool merges = parent && new.merges && tree->nodes.at[parent].label == new.label;

		tree->nodes.at[parent].repeated |= merges;
		moved[id] = merges ? parent : pp_tree_child(tree, parent, new.label);
		if (!moved[id])
			return -1;
	}
	op_vec_each(charge, &from->charges)
		if (pp_tree_charge(tree, moved[charge->node], charge->class, &charge->tally))
			return -1;
	return pp_tree_finish(tree);
}

static void add_ranks(const struct pp_tree *tree, uint32_t first, uint32_t end,
		      struct pp_tally *cells)
{
	for (size_t i = 0; i < tree->classes; i++) {
		size_t low = tree->charges.len + op_count_up_to(&tree->charges, pair(i, first));
		size_t high = tree->charges.len + op_count_up_to(&tree->charges, pair(i, end));

		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				pp_tally_add(&cells[i], &tree->sums[low++]);
			if (high % 2)
				pp_tally_add(&cells[i], &tree->sums[--high]);
		}
	}
}

void pp_tree_add_own(const struct pp_tree *tree, const struct pp_node *node, struct pp_tally *cells)
{
	add_ranks(tree, node->rank, node->rank + 1, cells);
}

void pp_tree_add_total(const struct pp_tree *tree, const struct pp_node *node,
		       struct pp_tally *cells)
{
	add_ranks(tree, node->rank, node->end, cells);
}

void pp_tree_add_once(const struct pp_tree *tree, const struct pp_node *node, uint32_t *covered,
		      struct pp_tally *cells)
{
	if (node->rank < *covered)
		return;
	*covered = node->end;
	pp_tree_add_total(tree, node, cells);
}

void pp_tree_free(struct pp_tree *tree)
{
	op_vec_free(&tree->nodes);
	op_vec_free(&tree->charges);
	op_map_free(&tree->children);
	free(tree->ranked);
	free(tree->sums);
	*tree = (struct pp_tree){ 0 };
}
