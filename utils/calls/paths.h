// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls summed up along each path from the outermost. */
#pragma once

#include "pp/model/tree.h"
#include "utils/calls/view.h"

enum {
	PATHS_MAX_NODES = 4000000
};

struct path_sums {
	uint64_t calls, total, self;
	const struct op_called *function; /* NULL for the top and for a session */
};

/* Zero it. Nodes are numbered in the order of their first calls, and labelled by name. */
struct paths {
	struct pp_tree tree;
	OP_VEC(struct path_sums) sums; /* by node */

	/* The children of the top are then sessions, labelled with the index of their process. */
	bool by_session;
	const struct op_calls_reader *reader;
	OP_VEC(uint32_t) innermost; /* by lane */
};

int paths_begin(struct paths *paths, struct op_error *error);
/* Finds or adds a child. 0 with the error set. */
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t label,
		     const struct op_called *function, struct op_error *error);
void paths_add(struct path_sums *sums, const struct path_sums *part);
/* Begins the paths, and walks the trace. */
int paths_collect(struct paths *paths, struct view *view, struct op_error *error);
void paths_free(struct paths *paths);
