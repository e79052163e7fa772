// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The samples of one event as stretches of time, with a track for each thread. A sample lasts as
 * long as it weighs, so every function's stretches add up to its weight.
 */
#pragma once

#include "pp/export/frames.h"

struct pp_stretch {
	uint64_t start, length; /* in nanoseconds; the first sample is at 0 */
	uint64_t count, weight;
	uint32_t track; /* an index */
	uint32_t node;	/* of the frames' tree */
};

struct pp_track {
	const struct op_thread *thread; /* under its last name */
	const struct op_process *process;
	uint32_t cpu;	    /* OP_NO_CPU, but for the idle threads, which share an ID */
	uint32_t pid, tid;  /* the true ones, unless those are 0 or another's */
	bool names_process; /* it is the heaviest track of its process */
	bool unordered;	    /* some of its samples have no time of their own */
	uint64_t weight, last_time;
};

struct pp_tracks {
	OP_VEC(struct pp_track) all;
	OP_VEC(struct pp_stretch) stretches; /* by track and time; those of a track never overlap */
	uint64_t origin;		     /* the stored time of 0, or 0 */
	double scale;			     /* nanoseconds for each unit of weight */
	uint64_t delay;			     /* the most by which a timed sample had to give way */
};

/* Fills zeroed tracks from a profile that has traces.moments. */
int pp_tracks_build(struct pp_tracks *tracks, const struct pp_frames *frames,
		    struct op_error *error);
void pp_tracks_free(struct pp_tracks *tracks);
