// SPDX-License-Identifier: GPL-2.0-or-later
/* The open calls of one thread or fibre, and what the filters make of them. */
#include "libop/calls/walker.h"

enum {
	FIRST_CAPACITY = 8
};

static size_t memory_for(uint32_t cap)
{
	return cap * (sizeof(struct op_open_call) + sizeof(uint32_t));
}

static bool grow(struct op_walker *walker, struct op_call_stack *stack)
{
	uint32_t cap = stack->cap ? 2 * stack->cap : FIRST_CAPACITY;

	if (!op_walker_spend(walker, memory_for(stack->cap), memory_for(cap)))
		return false;
	uint32_t *buckets = calloc(cap, sizeof(*buckets));
	struct op_open_call *calls = buckets ? realloc(stack->calls, cap * sizeof(*calls)) : NULL;

	if (!calls) {
		free(buckets);
		op_walker_fail_memory(walker);
		return false;
	}
	if (!stack->cap)
		*calls = (struct op_open_call){ .levels_left =
							walker->walk->functions->filter->only.len
								? 0
								: walker->max_levels };
	free(stack->buckets);
	stack->calls = calls;
	stack->buckets = buckets;
	stack->cap = cap;
	for (uint32_t i = 1; i <= stack->len; i++)
		if (calls[i].link != OP_NOT_LINKED)
			op_stack_link(stack, &calls[i]);
	return true;
}

void op_stack_release(struct op_walker *walker, struct op_call_stack *stack)
{
	walker->memory -= memory_for(stack->cap);
	free(stack->calls);
	free(stack->buckets);
	stack->calls = NULL;
	stack->buckets = NULL;
	stack->len = stack->cap = 0;
}

static struct op_call_event event_on(const struct op_call_stack *stack,
				     enum op_call_event_kind kind, uint64_t time)
{
	return (struct op_call_event){ .kind = kind,
				       .process = stack->task->process,
				       .tid = stack->task->tid,
				       .lane = stack->lane,
				       .depth = stack->len - stack->hidden,
				       .fibre = stack->fibre,
				       .time = time };
}

static void emit(struct op_walker *walker, const struct op_call_event *event,
		 struct op_call_stack *owner)
{
	if (walker->min_time)
		op_lookahead_add(walker, event, owner);
	else
		op_walker_visit(walker, event);
}

void op_stack_announce(struct op_walker *walker, const struct op_call_stack *stack,
		       enum op_call_event_kind kind, uint64_t time, uint64_t lost)
{
	struct op_call_event event = event_on(stack, kind, time);

	event.lost = lost;
	if (walker->walk->visit)
		emit(walker, &event, NULL);
}

static void apply_filters(const struct op_walker *walker, struct op_open_call *call)
{
	const struct op_calls_symbol *symbol = call->symbol;

	call->is_barred = call[-1].is_barred || symbol->is_never;
	call->levels_left = symbol->is_only ? walker->max_levels : call[-1].levels_left;
	call->is_hidden =
		call->is_barred || !call->levels_left ||
		(walker->walk->no_library_calls && symbol->flags & OP_CALLS_IS_LIBRARY_CALL);
	call->levels_left -= !call->is_hidden;
	call->must_stay = call->beginning >= OP_BEGAN_SOMETIME;
}

static void push(struct op_walker *walker, struct op_call_stack *stack,
		 const struct op_open_call *opened, struct op_cursor values, uint64_t time)
{
	if (stack->len >= OP_CALLS_MAX_DEPTH) {
		stack->excess += !opened->level;
		walker->walk->unlisted_calls++;
		return;
	}
	if (!opened->symbol || (stack->len + 1 >= stack->cap && !grow(walker, stack)))
		return;
	struct op_open_call *call = &stack->calls[++stack->len];

	*call = *opened;
	call->link = OP_NOT_LINKED;
	if (walker->filters)
		apply_filters(walker, call);
	stack->upper += call->level > 0;
	stack->hidden += call->is_hidden;
	if (call->is_hidden)
		return;
	op_stack_link(stack, call);
	if (!walker->walk->visit)
		return;
	struct op_call_event event = event_on(stack, OP_CALL_ENTER, time);

	event.depth--;
	event.symbol = call->symbol;
	event.values = values;
	event.beginning = call->beginning;
	event.start = call->start;
	emit(walker, &event, stack);
}

static void report_leaving(struct op_walker *walker, const struct op_call_stack *stack,
			   enum op_call_end end, struct op_cursor values, uint64_t time)
{
	const struct op_open_call *call = &stack->calls[stack->len + 1];
	struct op_call_event event = event_on(stack, OP_CALL_LEAVE, time);
	struct op_walk *walk = walker->walk;

	event.symbol = call->symbol;
	event.values = values;
	event.beginning = call->beginning;
	event.start = call->start;
	event.end = end;
	event.duration = stack->last - call->start;
	event.self = call->self;
	event.is_recursive = call->link == OP_NOT_LINKED;
	event.lacks_self = call->lacks_self;
	walk->open_calls += end == OP_CALL_OPEN && op_call_counts(&event);
	walk->lost_calls += end == OP_CALL_LOST;
	walk->partial_calls += call->lacks_self;
	if (walk->visit)
		emit(walker, &event, NULL);
	else
		op_sums_add(&event);
}

static void pop(struct op_walker *walker, struct op_call_stack *stack, enum op_call_end end,
		struct op_cursor values, uint64_t time)
{
	struct op_open_call *call = &stack->calls[stack->len--];
	bool stays = !call->is_hidden;

	stack->upper -= call->level > 0;
	stack->hidden -= call->is_hidden;
	if (call->link != OP_NOT_LINKED)
		stack->buckets[call->symbol->function->hash & (stack->cap - 1)] = call->link;
	if (walker->min_time) {
		stays &= call->must_stay || end >= OP_CALL_LOST ||
			 stack->last - call->start >= walker->min_time;
		call[-1].must_stay |= stays || call->must_stay;
		op_lookahead_settle(walker, call, stays);
	}
	if (stays) {
		report_leaving(walker, stack, end, values, time);
	} else {
		call[-1].self += call->self;
		call[-1].lacks_self |= call->lacks_self;
	}
}

void op_stack_charge(struct op_call_stack *stack, uint64_t time)
{
	if (stack->len)
		stack->calls[stack->len].self += time - stack->last;
	stack->last = time;
}

void op_stack_close(struct op_walker *walker, struct op_call_stack *stack, unsigned level,
		    enum op_call_end end, uint64_t time)
{
	while (stack->len && stack->calls[stack->len].level >= level)
		pop(walker, stack, end, (struct op_cursor){ 0 }, time);
	if (!level)
		stack->unlisted = stack->excess = 0;
}

void op_stack_call(struct op_walker *walker, struct op_call_stack *stack, unsigned level,
		   const struct op_step *step, uint64_t time)
{
	struct op_open_call call = { op_walker_symbol(walker, step->number), time,
				     .level = (uint8_t)level };

	op_stack_charge(stack, time);
	if (stack->upper)
		op_stack_close(walker, stack, level + 1, OP_CALL_UNWOUND, time);
	push(walker, stack, &call, step->body, time);
}

void op_stack_return(struct op_walker *walker, struct op_call_stack *stack, unsigned level,
		     const struct op_step *step, uint64_t time)
{
	enum op_call_end end = step->kind == OP_STEP_RETURN    ? OP_CALL_RETURNED
			       : step->kind == OP_STEP_UNWOUND ? OP_CALL_UNWOUND
							       : OP_CALL_ESTIMATED;

	op_stack_charge(stack, time);
	if (stack->upper)
		op_stack_close(walker, stack, level + 1, OP_CALL_UNWOUND, time);
	if (!level && stack->excess)
		stack->excess--;
	else if (stack->len && stack->calls[stack->len].level == level)
		pop(walker, stack, end, step->body, time);
	else if (!level && stack->unlisted)
		stack->unlisted--;
}

/*
 * The depth up to which the stack is as listed. A call that began before the stack was last seen is
 * the one that was at its depth then, and so those around it are the same too.
 */
static uint64_t proven_depth(struct op_walker *walker, const struct op_call_stack *stack,
			     const struct op_listing *listing)
{
	uint64_t first = listing->depth - listing->count;
	uint64_t depth = OP_MIN(listing->depth, stack->unlisted + stack->len - stack->upper);

	for (; depth > OP_MAX(first, stack->unlisted); depth--) {
		const struct op_open_call *call = &stack->calls[depth - stack->unlisted];
		__auto_type listed = &listing->calls[depth - first - 1];

		if ((listed->start < stack->last || listed->start == call->start) &&
		    op_calls_symbol_of(walker->walk->reader, listed->symbol) == call->symbol)
			return depth;
	}
	return 0;
}

bool op_stack_agrees(struct op_walker *walker, const struct op_call_stack *stack,
		     const struct op_listing *listing)
{
	uint32_t known = stack->len - stack->upper;

	return listing->depth == stack->unlisted + known + stack->excess &&
	       (!known || stack->excess || proven_depth(walker, stack, listing) == listing->depth);
}

static void adopt_call(struct op_walker *walker, struct op_call_stack *stack, uint64_t symbol,
		       uint64_t start, bool is_inherited, uint64_t time)
{
	const struct op_calls_process *process =
		&walker->walk->reader->processes.at[stack->task->process];
	struct op_open_call call = { op_walker_symbol(walker, symbol), OP_MIN(start, time),
				     .beginning = OP_BEGAN_EARLIER, .lacks_self = !is_inherited };
	uint64_t earliest = OP_MAX(stack->last, stack->len ? stack->calls[stack->len].start : 0);

	if (is_inherited || (process->origin != OP_ORIGIN_EXEC && start < process->start)) {
		call.beginning = OP_BEGAN_IN_PARENT;
		call.start = is_inherited ? time : OP_MIN(process->start, time);
	} else if (call.start < earliest) {
		call.beginning = OP_BEGAN_SOMETIME; /* that time has gone to other calls */
	}
	call.start = OP_MAX(call.start, earliest);
	push(walker, stack, &call, (struct op_cursor){ 0 }, time);
}

void op_stack_adopt(struct op_walker *walker, struct op_call_stack *stack,
		    const struct op_listing *listing, uint64_t time)
{
	uint64_t first = listing->depth - listing->count;
	uint64_t depth = proven_depth(walker, stack, listing);
	uint64_t kept = depth ? depth - stack->unlisted : 0;

	while (stack->len > kept)
		pop(walker, stack, OP_CALL_LOST, (struct op_cursor){ 0 }, time);
	stack->excess = 0;
	if (kept) {
		stack->calls[kept].lacks_self = true;
	} else {
		depth = stack->unlisted = first;
		walker->walk->unlisted_calls =
			op_add_saturated(walker->walk->unlisted_calls, first);
	}
	for (uint64_t i = depth - first; i < listing->count; i++)
		adopt_call(walker, stack, listing->calls[i].symbol, listing->calls[i].start,
			   listing->cause == OP_STACK_INHERITED, time);
	stack->last = time;
}
