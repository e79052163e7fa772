// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The stacks as functions and the arcs between them. A sample counts once for each, however often
 * its stack holds it. All return -1 without memory.
 */
#pragma once

#include "pp/model/rows.h"
#include "pp/model/stacks.h"

/* A row for each of stacks->functions that is wanted, with its inclusive cells if asked. */
int pp_graph_functions(const struct pp_profile *profile, bool inclusive, struct pp_rows *rows);

/* Each row stands for the function at the other end of an arc, and has the arc's samples. */
struct pp_neighbours {
	struct pp_rows callers, callees;
};

/* By the index of a function. Those that are not wanted have none. */
struct pp_graph {
	struct pp_neighbours *at;
	size_t len, cap;
};

int pp_graph_arcs(const struct pp_profile *profile, struct pp_graph *graph);
void pp_graph_free(struct pp_graph *graph);

/* Makes a zeroed row stand for a function, without samples. */
int pp_function_row(const struct pp_profile *profile, uint32_t function, struct pp_row *row);

static inline uint32_t pp_row_function(const struct pp_profile *profile, const struct pp_row *row)
{
	return (uint32_t)(pp_row_entry(row) - profile->stacks->functions.at);
}
