// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the parts of a walk share. walk.c merges the streams, stack.c keeps the open calls,
 * lookahead.c holds events back for -t, and sums.c adds calls up.
 */
#pragma once

#include "libop/calls/stream.h"
#include "libop/calls/walk.h"

#define OP_NOT_LINKED UINT32_MAX
#define OP_NARROW_SYMBOLS (1 << 16)

struct op_held;

struct op_open_call {
	const struct op_calls_symbol *symbol;
	uint64_t start, self;
	uint32_t link; /* the next in its bucket; OP_NOT_LINKED if it is hidden or recursive */
	/* 0 for a call of the program that was seen from its start, and shown. */
	union {
		struct {
			uint8_t level, beginning;
			bool is_hidden, lacks_self;
		};
		uint32_t peculiarities;
	};
	/* The rest means something only under a filter. */
	uint32_t levels_left; /* for its callees */
	bool is_barred;	      /* by -N */
	bool must_stay;	      /* whatever -t says */
	struct op_held *held;
};

struct op_walked_task;

struct op_call_stack {
	/* calls[0] stands for the caller of the outermost, and calls[len] is the innermost. */
	struct op_open_call *calls;
	uint32_t len, cap;
	/* By hash, the outermost shown call of each function. There are `cap`, a power of two. */
	uint32_t *buckets;
	uint32_t hidden;   /* calls that a filter hides */
	uint32_t upper;	   /* calls above level 0 */
	uint64_t unlisted; /* calls outside these, of which only the number is known */
	uint64_t excess;   /* calls inside these, beyond OP_CALLS_MAX_DEPTH */
	uint64_t last;	   /* self time has been charged up to then */
	uint64_t fibre;
	uint32_t lane;
	struct op_walked_task *task; /* that ran on it last */
};

struct op_walked_task {
	uint32_t process, tid;
	uint32_t streams; /* that have not ended */
	bool is_in_gap;
	uint64_t last;
	struct op_call_stack *own, *stack;
};

struct op_lookahead {
	struct op_held *first, *last, *spare;
};

struct op_walker {
	struct op_walk *walk;
	struct op_error *error;
	bool failed;
	bool filters;
	uint64_t min_time;
	uint32_t max_levels;
	size_t memory;
	struct op_calls_symbol **narrow; /* by ID, those that have been resolved */
	struct op_lookahead lookahead;
};

/* These three set `failed` and the error. The last returns whether the memory may be used. */
void op_walker_fail_memory(struct op_walker *walker);
void op_walker_visit(struct op_walker *walker, const struct op_call_event *event);
bool op_walker_spend(struct op_walker *walker, size_t before, size_t after);
/* Resolved; NULL after a failure. */
const struct op_calls_symbol *op_walker_symbol(struct op_walker *walker, uint64_t id);

/* Times must not be before stack->last. */
void op_stack_call(struct op_walker *walker, struct op_call_stack *stack, unsigned level,
		   const struct op_step *step, uint64_t time);
void op_stack_return(struct op_walker *walker, struct op_call_stack *stack, unsigned level,
		     const struct op_step *step, uint64_t time);
/* Gives the time since stack->last to the innermost call. */
void op_stack_charge(struct op_call_stack *stack, uint64_t time);
/* Ends the calls of that level and above. Their durations reach to stack->last. */
void op_stack_close(struct op_walker *walker, struct op_call_stack *stack, unsigned level,
		    enum op_call_end end, uint64_t time);
void op_stack_announce(struct op_walker *walker, const struct op_call_stack *stack,
		       enum op_call_event_kind kind, uint64_t time, uint64_t lost);
/* Frees the calls. The stack can still be used. */
void op_stack_release(struct op_walker *walker, struct op_call_stack *stack);

/* A stack record. */
struct op_listing {
	uint64_t cause, fibre, depth, count;
	struct {
		uint64_t symbol, start;
	} calls[OP_CALLS_MAX_LISTED];
};

bool op_stack_agrees(struct op_walker *walker, const struct op_call_stack *stack,
		     const struct op_listing *listing);
/* Keeps the calls that the listing proves to be open still, and takes the others from it. */
void op_stack_adopt(struct op_walker *walker, struct op_call_stack *stack,
		    const struct op_listing *listing, uint64_t time);

/* An event goes on once those before it have. For an entry, *owner is set while it is in doubt. */
void op_lookahead_add(struct op_walker *walker, const struct op_call_event *event,
		      struct op_call_stack *owner);
/* Settles whether the entry of a call is shown, unless that is known. */
void op_lookahead_settle(struct op_walker *walker, struct op_open_call *call, bool stays);
/* Passes on what is certain at that time. */
void op_lookahead_flush(struct op_walker *walker, uint64_t time);
void op_lookahead_free(struct op_lookahead *lookahead);

void op_sums_add(const struct op_call_event *event);
/* Takes the plain calls and returns that come next in a stream of level 0, before `limit`. */
void op_sums_run(struct op_walker *walker, struct op_call_stack *stack, struct op_stream_reader *in,
		 uint64_t limit);

/* Enters a call in the buckets, unless its function is open already. */
static inline void op_stack_link(const struct op_call_stack *stack, struct op_open_call *call)
{
	const struct op_called *function = call->symbol->function;
	uint32_t *bucket = &stack->buckets[function->hash & (stack->cap - 1)];

	for (uint32_t at = *bucket; at; at = stack->calls[at].link)
		if (stack->calls[at].symbol->function == function)
			return;
	call->link = *bucket;
	*bucket = (uint32_t)(call - stack->calls);
}
