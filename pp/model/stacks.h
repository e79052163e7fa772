// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The model that every view of stacks reads: one tree of calls, with inlined functions unfolded
 * and markers in place. Its labels are indices of `calls`.
 */
#pragma once

#include "pp/model/profile.h"

/* Frames that stand for no function. */
enum pp_marker {
	PP_MARKER_TRUNCATED,
	PP_MARKER_SIGNAL,
	PP_MARKER_UNKNOWN, /* in no known mapping */
	PP_MARKER_RUNNABLE,
	PP_MARKER_BLOCKED,
	PP_MARKERS
};

/* One frame of one address, in one application. */
struct pp_call {
	const struct pp_entry *site; /* one of those at the address; NULL for a marker */
	const struct pp_frame *frame;
	uint32_t function; /* an index */
};

struct pp_stacks {
	struct pp_tree tree;
	OP_VEC(struct pp_call) calls;
	/* One for each symbol in each application. They have no samples, and stand for rows. */
	OP_VEC(struct pp_entry) functions;
	struct pp_tally total[PP_MAX_CLASSES]; /* of the tree */

	struct pp_image nowhere; /* the image of the markers */
	struct pp_symbol marker_symbols[PP_MARKERS];
	struct pp_frame markers[PP_MARKERS];

	uint32_t *sites; /* by stack: the number of its frame's entry; 0 if it has none */
	/* The nodes of each address: the first by its innermost frame, and then each one's next. */
	struct op_map first_nodes;
	uint32_t *next_nodes;
};

/* Before symbolizing: makes profile->stacks, and an entry without samples for each caller. */
int pp_stacks_begin(struct pp_profile *profile, struct op_error *error);
/* After it. */
int pp_stacks_build(struct pp_profile *profile, const struct pp_request *request,
		    struct op_error *error);
void pp_stacks_free(struct pp_stacks *stacks);

static inline bool pp_is_marker(const struct pp_symbol *symbol)
{
	return !symbol->image->id;
}

/* Whether it stands for code of unknown extent, so that two of its frames may be two functions. */
static inline bool pp_is_catch_all(const struct pp_symbol *symbol)
{
	return !symbol->named && !symbol->size;
}
