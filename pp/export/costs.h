// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Flattens the tree of calls into the cost lines of callgrind's format.
 *
 * Readers take the sum of the calls to a function for its inclusive cost. So a sample is charged
 * only to the outermost call of each function on its stack, and a call that re-enters one is free.
 */
#pragma once

#include "pp/model/stacks.h"

/* The first three are IDs in `words`. No two functions have the same file and name. */
struct pp_cost_function {
	uint32_t object, file, name;
	uint32_t line;
	uint64_t address;
};

/* The samples at an address, or under a call from there. It has no padding, to serve as a key. */
struct pp_cost_place {
	uint32_t function,
		callee; /* indices plus 1; `callee` is 0 for the function's own samples */
	uint32_t file, line;
	uint64_t address;
};

struct pp_cost_line {
	struct pp_cost_place place;
	size_t cells; /* the index of the first of them; there is one for each class */
};

/* A zeroed one is empty. */
struct pp_costs {
	struct op_pool words;
	OP_VEC(struct pp_cost_function) functions;
	OP_VEC(struct pp_cost_line) lines; /* sorted by function, and then by address */
	OP_VEC(struct pp_tally) cells;
};

/* -1 without memory. */
int pp_costs_build(struct pp_costs *costs, const struct pp_stacks *stacks);
void pp_costs_free(struct pp_costs *costs);
