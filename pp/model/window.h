// SPDX-License-Identifier: GPL-2.0-or-later
/* Applies the time: terms of a specification while samples are read. */
#pragma once

#include "libop/store/reader.h"
#include "pp/model/spec.h"

struct pp_window {
	const struct pp_spec *spec;
	OP_VEC(struct pp_span) spans; /* in the session that is being read; none admits all */
	uint64_t start;		      /* of that session; 0 until its first timed sample */

	uint64_t admitted, timeless;
	uint64_t first_start, longest; /* of the sessions, for a message */
	uint64_t widest_cut;	       /* of the slices that an end of a span falls in */
};

/* Fills a zeroed window. -1 without memory. */
int pp_window_begin(struct pp_window *window, const struct pp_spec *spec);
/* Offsets count from the start of each session. */
void pp_window_next_session(struct pp_window *window);
/* For a reader's visitor. A slice of the daemon's counts if its middle does. */
bool pp_window_admits(struct pp_window *window, const struct op_reader *reader, uint32_t recording,
		      const struct op_sample *sample);
/* The first end of a span after a sample's time; UINT64_MAX if there is none. */
uint64_t pp_window_next_edge(struct pp_window *window, const struct op_reader *reader,
			     uint32_t recording, uint64_t time);
/* Fails with PP_NO_MATCH if nothing was admitted, and otherwise says what was inexact. */
int pp_window_check(const struct pp_window *window, struct op_error *error);
/* Leaves it zeroed. */
void pp_window_free(struct pp_window *window);
