// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A tree of labelled nodes that samples are charged to. The nodes of a subtree have consecutive
 * ranks, so its sum costs a search and no walk, however deep it is.
 */
#pragma once

#include "libop/base/map.h"
#include "libop/base/vec.h"
#include "pp/model/tally.h"

struct pp_node {
	uint32_t parent; /* always a smaller number than the node's own */
	uint32_t label;
	uint32_t depth;
	uint32_t rank, end; /* its subtree has the ranks from `rank` to just before `end` */
	bool repeated;	    /* pp_tree_fold() has merged a child of the same label into it */
};

struct pp_charge {
	uint64_t key; /* the class, and then the node's rank plus 1 */
	uint32_t node, class;
	struct pp_tally tally;
};

/* Node 0 is the top, which has no label. Siblings are ranked by their labels. */
struct pp_tree {
	OP_VEC(struct pp_node) nodes;
	uint32_t *ranked; /* the node of each rank */
	size_t classes;

	struct op_map children; /* by parent and label, until the tree is finished */
	OP_VEC(struct pp_charge) charges;
	struct pp_tally *sums; /* of runs of charges, as a binary heap */
};

/* Those that return an int return -1 without memory. */
int pp_tree_begin(struct pp_tree *tree, size_t classes);
/* Finds or adds a child. 0 without memory. */
uint32_t pp_tree_child(struct pp_tree *tree, uint32_t parent, uint32_t label);
int pp_tree_charge(struct pp_tree *tree, uint32_t node, uint32_t class,
		   const struct pp_tally *tally);
/* Comes after the last change, and before ranks or sums are used. */
int pp_tree_finish(struct pp_tree *tree);

struct pp_relabel {
	uint32_t label;
	bool merges; /* with a parent that has the same new label */
};

/* Fills a zeroed tree with another's paths under new labels. `labels` is indexed by the old. */
int pp_tree_fold(struct pp_tree *tree, const struct pp_tree *from, const struct pp_relabel *labels);

/* These add to one cell for each class: a node's own samples, or those of its whole subtree. */
void pp_tree_add_own(const struct pp_tree *tree, const struct pp_node *node,
		     struct pp_tally *cells);
void pp_tree_add_total(const struct pp_tree *tree, const struct pp_node *node,
		       struct pp_tally *cells);
/*
 * Sums the subtrees of several nodes, with no sample twice. They must come in order of rank.
 * `covered` starts at 0 and belongs to the sum.
 */
void pp_tree_add_once(const struct pp_tree *tree, const struct pp_node *node, uint32_t *covered,
		      struct pp_tally *cells);

static inline const struct pp_node *pp_tree_at(const struct pp_tree *tree, uint32_t rank)
{
	return &tree->nodes.at[tree->ranked[rank]];
}

void pp_tree_free(struct pp_tree *tree);
