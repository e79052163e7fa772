// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds calls to the sums of their functions. */
#include "libop/calls/walker.h"

enum {
	KIND_MASK = (1 << OP_CALLS_KIND_BITS) - 1,
	LONGEST_CALL = 6, /* in bytes */
};

static inline void spread(struct op_spread *each, uint64_t time)
{
	each->sum += time;
	if (__builtin_expect(time < each->min, 0))
		each->min = time;
	if (__builtin_expect(time > each->max, 0))
		each->max = time;
}

void op_sums_add(const struct op_call_event *event)
{
	struct op_call_sums *sums = &event->symbol->function->sums;
	bool is_whole = event->beginning < OP_BEGAN_SOMETIME && event->end != OP_CALL_LOST;
	bool counts = op_call_counts(event);

	sums->calls += counts;
	if (!event->is_recursive)
		sums->total = op_add_saturated(sums->total, event->duration);
	if (is_whole)
		spread(&sums->each_total, event->duration);
	else
		sums->without_total += counts;
	if (is_whole && !event->lacks_self) {
		spread(&sums->each_self, event->self);
	} else {
		sums->without_self += counts;
		sums->other_self = op_add_saturated(sums->other_self, event->self);
	}
}

static const struct op_calls_symbol *wide_symbol(const struct op_walker *walker, const uint8_t *at)
{
	uint32_t id;

	memcpy(&id, at, sizeof(id));
	const struct op_calls_symbol *symbol = op_calls_symbol_of(walker->walk->reader, id);

	return symbol->function ? symbol : NULL;
}

/* The first tick on the stream's line that is not before `limit`. */
static uint64_t tick_limit(const struct op_tick_line *line, uint64_t limit)
{
	if (limit <= line->from.ns)
		return 0;
	unsigned __int128 end =
		line->from.ticks +
		((unsigned __int128)(limit - line->from.ns) << OP_SLOPE_BITS) / line->slope;

	return (uint64_t)OP_MIN(end, line->until);
}

/*
 * Nearly all of a report's time is spent here. It does what op_stream_next(), op_stack_call() and
 * op_stack_return() do, and leaves to them the first record that needs any more thought.
 */
void op_sums_run(struct op_walker *walker, struct op_call_stack *stack, struct op_stream_reader *in,
		 uint64_t limit)
{
	const struct op_tick_line line = in->line;
	uint64_t ticks = in->ticks, last = stack->last;

	if (in->rest.left < LONGEST_CALL || !stack->cap || stack->upper || stack->excess ||
	    ticks < line.from.ticks || ticks >= line.until || op_tick_line_at(&line, ticks) != last)
		return;
	const uint8_t *at = in->rest.at, *const end = at + in->rest.left - LONGEST_CALL;
	struct op_open_call *const calls = stack->calls, *top = calls + stack->len;
	struct op_open_call *const full = calls + OP_MIN(stack->cap - 1, OP_CALLS_MAX_DEPTH);
	struct op_calls_symbol *const *narrow = walker->narrow;
	const uint64_t until = tick_limit(&line, limit);
	uint32_t *const buckets = stack->buckets;
	const uint32_t cap = stack->cap;

	while (at <= end) {
		uint16_t head, id;

		memcpy(&head, at, sizeof(head));
		uint64_t next = ticks + (head >> OP_CALLS_KIND_BITS);
		uint64_t now = op_tick_line_at(&line, next);
		unsigned kind = head & KIND_MASK;

		if (next >= until)
			break;
		if (kind == OP_CALLS_RETURN) {
			if (top == calls || top->peculiarities)
				break;
			struct op_called *function = top->symbol->function;

			function->sums.calls++;
			spread(&function->sums.each_total, now - top->start);
			spread(&function->sums.each_self, top->self + now - last);
			if (top->link != OP_NOT_LINKED) {
				function->sums.total += now - top->start;
				buckets[function->hash & (cap - 1)] = top->link;
			}
			top--;
			at += 2;
		} else {
			memcpy(&id, at + 2, sizeof(id));
			const struct op_calls_symbol *symbol = kind == OP_CALLS_CALL ? narrow[id]
							       : kind == OP_CALLS_WIDE_CALL
								       ? wide_symbol(walker, at + 2)
								       : NULL;

			if (!symbol || top == full)
				break;
			top->self += now - last;
			top++;
			top->symbol = symbol;
			top->start = now;
			top->self = 0;
			top->peculiarities = 0;
			op_stack_link(calls, buckets, cap, (uint32_t)(top - calls),
				      symbol->function);
			at += kind == OP_CALLS_CALL ? 4 : LONGEST_CALL;
		}
		ticks = next;
		last = now;
	}
	op_cursor_take(&in->rest, (uint64_t)(at - in->rest.at));
	in->ticks = ticks;
	in->step.time = stack->task->last = stack->last = last;
	stack->len = (uint32_t)(top - calls);
}
