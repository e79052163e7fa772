// SPDX-License-Identifier: GPL-2.0-or-later
/* The stacks of one profile, or of two, as one tree of named functions. */
#pragma once

#include "pp/export/kinds.h"

enum pp_side {
	PP_NEW, /* or the only one */
	PP_OLD,
	PP_SIDES
};

/* The functions of one name in one image; with two profiles, a row of opreport --diff. */
struct pp_label {
	const char *name;  /* printable UTF-8 */
	const char *image; /* its short name, unescaped; empty for a marker */
	enum pp_kind kind;
	uint32_t arrival; /* its place before they were sorted */
};

/* Zero it, and set the first two members. */
struct pp_frames {
	const struct pp_profile *profiles[PP_SIDES]; /* the old one may be NULL */
	const char *inlined;			     /* follows the name of an inlined function */

	OP_VEC(struct pp_label) labels; /* by name */
	struct pp_tree tree;		/* it has ranks, but no samples */
	uint32_t *nodes[PP_SIDES];	/* what each node of a profile's own tree has become */
	struct op_pool words;
};

/* -1 without memory. */
int pp_frames_build(struct pp_frames *frames);
void pp_frames_free(struct pp_frames *frames);

/* Of any node but the top. */
static inline const struct pp_label *pp_label_of(const struct pp_frames *frames, uint32_t node)
{
	return &frames->labels.at[frames->tree.nodes.at[node].label];
}
