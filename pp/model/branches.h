// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The stacks as a tree of functions, from the roots down or from the sampled functions up. A
 * function that calls itself is one branch. Branches are made only as they are opened, because
 * the tree of callers can be far larger than the stacks.
 */
#pragma once

#include "pp/model/graph.h"

struct pp_outline {
	const struct pp_profile *profile;
	bool callers; /* it goes up */
	double threshold;
	const struct pp_order *order;
	struct pp_tree tree; /* whose labels are functions */
};

/* A node of the outline's tree. On the way up, `start` is the one whose samples are followed. */
struct pp_strand {
	uint32_t node, start;
};

struct pp_branch {
	struct pp_row row; /* on the way up, it has only inclusive samples */
	bool recursive;
	OP_VEC(struct pp_strand) strands; /* just one on the way down */
};

struct pp_branches {
	struct pp_branch *at;
	size_t len, cap;
};

/* These return -1 without memory. Set the outline's other members, and zero its tree. */
int pp_outline_begin(struct pp_outline *outline);
/* Lists what reaches the threshold below a branch, or below the top if that is NULL, in order. */
int pp_outline_open(const struct pp_outline *outline, const struct pp_branch *branch,
		    struct pp_branches *below);

void pp_outline_free(struct pp_outline *outline);
void pp_branch_free(struct pp_branch *branch);
void pp_branches_free(struct pp_branches *branches);
