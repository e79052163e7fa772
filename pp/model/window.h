// SPDX-License-Identifier: GPL-2.0-or-later
/* Applies the time: terms of a specification while samples are read. */
#pragma once

#include "libop/store/code_search.h"
#include "pp/model/spec.h"

struct pp_window {
	const struct pp_spec *spec;
	struct op_spans spans;	    /* in the session that is being read; none admits all */
	struct op_code_search code; /* to be run once every session has been read */
	bool has_code;		    /* an earlier reading has run it, so it is left empty */

	uint64_t admitted, timeless; /* samples */
	uint64_t widest_cut;	     /* of the slices that an end of a span falls in */
	uint64_t worst_miss;	     /* the most time that one of them has on the wrong side */

	/* Of the first session that has times, for a message: */
	uint64_t start, first, last;
	struct op_span asked;
};

/* Fills a zeroed window. -1 without memory. */
int pp_window_begin(struct pp_window *window, const struct pp_spec *spec);
/* Places the spans in a session, and reads the segments that they touch. */
int pp_window_read(struct pp_window *window, struct op_reader *reader, const char *path,
		   struct op_error *error);
/* For a reader's visitor. A slice of the daemon's counts if its middle does. */
bool pp_window_admits(struct pp_window *window, const struct op_reader *reader,
		      const struct op_sample *sample);
/* The first end of a span after a time; UINT64_MAX if there is none. */
uint64_t pp_window_next_edge(const struct pp_window *window, uint64_t time);
/* Fails with PP_NO_MATCH if nothing was admitted, and otherwise says what was inexact. */
int pp_window_check(const struct pp_window *window, struct op_error *error);
/* Leaves it zeroed. */
void pp_window_free(struct pp_window *window);
