// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Merges the streams of a trace into calls on stacks, and applies the filters. The time of a call
 * that a filter hides becomes self time of the nearest caller that is shown.
 */
#pragma once

#include "libop/calls/called.h"

enum {
	OP_WALK_MAX_MEMORY_MIB = 2048 /* for open calls, unpacked chunks and look-ahead together */
};

enum op_call_event_kind {
	OP_CALL_ENTER,
	OP_CALL_LEAVE,
	OP_CALL_SWITCH, /* to another fibre; left out under a filter */
	OP_CALL_GAP,	/* records of the task are missing here */
	OP_CALL_LATE,	/* its records before this were not kept */
};

enum op_call_beginning {
	OP_BEGAN_HERE,
	OP_BEGAN_EARLIER,   /* unseen, at a time that a stack has given */
	OP_BEGAN_SOMETIME,  /* its duration is only a part of the true one */
	OP_BEGAN_IN_PARENT, /* its duration counts from the fork */
};

enum op_call_end {
	OP_CALL_RETURNED,
	OP_CALL_UNWOUND,
	OP_CALL_ESTIMATED,
	OP_CALL_LOST, /* in a gap; its duration reaches to where that begins */
	OP_CALL_OPEN, /* its duration reaches to the end of its task, or its fibre's last run */
};

struct op_call_event {
	enum op_call_event_kind kind;
	uint32_t process, tid; /* the first is an index */
	uint32_t lane;	       /* numbers the stacks, from 0 */
	uint32_t depth;	       /* the shown calls around it */
	uint64_t fibre;
	uint64_t time;
	uint64_t lost; /* in a gap; 0 if it is not known */

	const struct op_calls_symbol *symbol;
	struct op_cursor values; /* at NULL if there are none */
	enum op_call_beginning beginning;
	uint64_t start;

	/* Only on leaving. */
	enum op_call_end end;
	uint64_t duration, self; /* the second leaves out gaps, and times on other fibres */
	bool is_recursive, lacks_self;
};

typedef int op_call_event_fn(void *context, const struct op_call_event *event,
			     struct op_error *error);

struct op_walk {
	struct op_calls_reader *reader;
	struct op_called_set *functions; /* with the filter */
	const struct op_map *tids;	 /* empty for all */
	bool no_library_calls, no_scheduling;
	/* It gets the events in order of time. If it is NULL, each function gets its sums. */
	op_call_event_fn *visit;
	void *context;

	/* Results, of which the calls are those that were shown. */
	uint64_t gaps, late_tasks, open_calls, lost_calls, partial_calls, unlisted_calls;
};

/* A reader can be walked once. */
int op_walk_calls(struct op_walk *walk, struct op_error *error);

/* Whether a call that is left adds to the count. One from the parent does if it returns. */
static inline bool op_call_counts(const struct op_call_event *event)
{
	return event->beginning != OP_BEGAN_IN_PARENT || event->end < OP_CALL_LOST;
}
