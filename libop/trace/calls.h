// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pairs the entries and exits of function_graph, in each task, and never across a gap.
 *
 * A gap on any CPU may hide records of a task, which can have moved there and back. So a task's
 * open calls outlive another CPU's gap only if the task is known to have stayed where it was.
 */
#pragma once

#include "libop/trace/reader.h"

enum {
	OP_MAX_CALL_DEPTH = 1024
};

struct op_call {
	uint64_t function;
	uint64_t time;	 /* of its entry */
	uint64_t serial; /* counts the entries from 0 */
	uint32_t depth;	 /* the kernel's */
	uint32_t cpu;
	const char *task_name;
	bool wanted;	/* what op_calls_feed() was told with the entry */
	bool announced; /* for the observer */

	/* These are set when it returns. */
	bool has_entry, has_duration;
	uint64_t duration; /* as the kernel measured it, in nanoseconds */
	uint64_t in_callees;
	uint64_t in_recursion; /* in wanted calls of the same function within it */
};

struct op_call_stack {
	OP_VEC(struct op_call) open;
	uint32_t instance, task;
	/* As of its latest entry or exit. */
	uint32_t cpu, stream;
	uint64_t time, tenure, stream_gaps, gaps_closed;
};

/* Any may be NULL. */
struct op_call_observer {
	/* The call is the last of the stack. */
	void (*enter)(void *context, struct op_call_stack *stack, struct op_call *call);
	/* The same if it has an entry; if not, the stack is empty. */
	void (*leave)(void *context, struct op_call_stack *stack, struct op_call *call);
	/* The stack's calls will never be seen to return, and are about to be dropped. */
	void (*abandon)(void *context, struct op_call_stack *stack);
	void *context;
};

struct op_calls {
	struct op_trace_reader *reader;
	struct op_call_observer observer;
	OP_VEC(struct op_call_stack) stacks; /* they move when a record is fed */
	struct op_map stack_of_task;
	struct op_cpu_history *histories;
	uint64_t entries;
	bool scanned, file_has_entries;
	/* Wanted entries that found no exit, and wanted exits that have no duration. */
	uint64_t unfinished, untimed;
};

/* Free it after a failure too. */
int op_calls_init(struct op_calls *calls, struct op_trace_reader *reader,
		  struct op_call_observer observer, struct op_error *error);
/* Give it every record of the reader, as soon as that is read. */
int op_calls_feed(struct op_calls *calls, const struct op_trace_record *record, bool wanted,
		  struct op_error *error);
/* Abandons the calls that are still open. */
void op_calls_finish(struct op_calls *calls);
void op_calls_free(struct op_calls *calls);

/* The stack of an event's task, or NULL. */
struct op_call_stack *op_calls_stack(struct op_calls *calls, const struct op_trace_record *record);
