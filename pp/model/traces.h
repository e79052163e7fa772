// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums the samples of each entry by stack while they are read, and names generated callers. */
#pragma once

#include "pp/model/jit.h"
#include "pp/model/tally.h"

struct pp_profile;

/*
 * The samples of one entry that have one stack. For a report that shows no stacks, the stack is
 * shortened to what tells how it ends.
 */
struct pp_trace {
	uint32_t number; /* of the entry */
	uint32_t stack;
	uint64_t offset; /* the entry's, which may not keep it */
	struct pp_tally tally;
	bool arc; /* it only counts the calls from its one caller, and holds no samples */

	const struct pp_entry *entry; /* NULL if it is not selected */
	bool whole;
	uint32_t node; /* in the tree of calls; 0 if it is not there */
};

/* One row of a recording. */
struct pp_moment {
	uint64_t time, count, weight;
	uint64_t span;	/* from the time of a bin to its last; 0 for a timed sample */
	uint32_t trace; /* an index */
};

/* What a stored stack has from its callers. */
struct pp_stem {
	uint64_t end;	    /* an op_stack_end, or any other number */
	uint32_t outermost; /* the node of that frame, or the one that holds the end if it is alone
			     */
	bool generated;	    /* it has a frame in anonymous memory */
};

struct pp_traces {
	OP_VEC(struct pp_trace) all;
	OP_VEC(struct pp_stem) stems;	  /* by stack */
	OP_VEC(struct pp_moment) moments; /* if they are requested */
};

/* A stack with its generated code named, as that was in one process for some time. */
struct pp_named_stack {
	struct pp_jit_span span;
	uint32_t process, stack;
};

/* Zero it, and set the first five members. */
struct pp_tracer {
	struct pp_traces *traces;
	struct op_catalog *catalog;
	struct pp_jit *jit;
	bool keeps_stacks, keeps_times;

	struct op_pool keys;
	OP_VEC(struct pp_named_stack) named; /* by stack */
	OP_VEC(uint32_t) path;
	uint64_t samples, steps, added;
};

/* `number` is that of the sample's entry, `offset` is in its image, and `end` is its last time. */
int pp_tracer_add(struct pp_tracer *tracer, const struct op_sample *sample, uint32_t number,
		  uint64_t offset, uint64_t end, struct op_error *error);
int pp_tracer_add_arc(struct pp_tracer *tracer, const struct op_sample *arc, uint32_t number,
		      struct op_error *error);
/* Forgets all samples, and can then be used again. */
void pp_tracer_restart(struct pp_tracer *tracer);
void pp_tracer_free(struct pp_tracer *tracer);

/* Points the traces at their entries, whenever those have moved. -1 without memory. */
int pp_traces_link(struct pp_profile *profile);
void pp_traces_free(struct pp_traces *traces);

/* The offset to look up for a frame. A return address may lie past the end of its function. */
static inline uint64_t pp_call_offset(const struct op_stack *frame)
{
	return frame->offset - (frame->offset && !(frame->flags & OP_FRAME_INTERRUPTED));
}

/*
 * Sharing lets a small file stand for far more frames than it stores. This is how many a report
 * will make of so many stored things.
 */
static inline uint64_t pp_frame_limit(uint64_t stored)
{
	return (1 << 18) + 32 * stored;
}

#define pp_fail_frames(error)                                                                      \
	op_fail(error, E2BIG, "the stacks unfold into too many frames; select fewer samples")
