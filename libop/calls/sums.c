// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds calls to the sums of their functions. */
#include "libop/calls/walker.h"

#define FRACTION_MASK ((UINT64_C(1) << OP_SLOPE_BITS) - 1)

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

static bool can_run(const struct op_call_stack *stack, const struct op_stream_reader *in)
{
	const struct op_tick_line *line = &in->line;

	return in->rest.left >= LONGEST_CALL && stack->cap && !stack->upper && !stack->excess &&
	       in->ticks >= line->from.ticks && in->ticks < line->until &&
	       line->slope < (UINT64_MAX >> 1) / OP_CALLS_MAX_DELTA &&
	       op_tick_line_at(line, in->ticks) == stack->last;
}

static inline void add_return(const struct op_call_stack *stack, const struct op_open_call *call,
			      uint64_t self, uint64_t now)
{
	struct op_called *function = call->symbol->function;
	uint64_t duration = now - call->start;

	function->sums.calls++;
	spread(&function->sums.each_total, duration);
	spread(&function->sums.each_self, self);
	if (call->link != OP_NOT_LINKED) {
		function->sums.total += duration;
		stack->buckets[function->hash & (stack->cap - 1)] = call->link;
	}
}

/*
 * Nearly all of a report's time is spent here. It does what op_stream_next(), op_stack_call() and
 * op_stack_return() do, and leaves to them the first record that needs any more thought.
 */
void op_sums_run(struct op_walker *walker, struct op_call_stack *stack, struct op_stream_reader *in,
		 uint64_t limit)
{
	if (!can_run(stack, in))
		return;
	const uint8_t *at = in->rest.at, *const end = at + in->rest.left - LONGEST_CALL;
	struct op_open_call *const calls = stack->calls, *top = calls + stack->len;
	struct op_open_call *const full = calls + OP_MIN(stack->cap - 1, OP_CALLS_MAX_DEPTH);
	const uint64_t slope = in->line.slope,
		       line_end = op_tick_line_at(&in->line, in->line.until);
	uint64_t ticks = in->ticks, now = stack->last;
	uint64_t fraction = (ticks - in->line.from.ticks) * slope & FRACTION_MASK;

	limit = OP_MIN(limit, line_end);
	while (at <= end) {
		uint16_t head, id;

		memcpy(&head, at, sizeof(head));
		uint64_t delta = head >> OP_CALLS_KIND_BITS, exact = fraction + delta * slope;
		uint64_t passed = exact >> OP_SLOPE_BITS;

		if (now + passed >= limit)
			break;
		if ((head & KIND_MASK) == OP_CALLS_RETURN) {
			if (top == calls || top->peculiarities)
				break;
			now += passed;
			add_return(stack, top, top->self + passed, now);
			top--;
			at += 2;
		} else {
			const struct op_calls_symbol *symbol = NULL;
			const uint8_t *next = at + 4;

			memcpy(&id, at + 2, sizeof(id));
			if (__builtin_expect((head & KIND_MASK) == OP_CALLS_CALL, 1)) {
				symbol = walker->narrow[id];
			} else if ((head & KIND_MASK) == OP_CALLS_WIDE_CALL) {
				symbol = wide_symbol(walker, at + 2);
				next = at + LONGEST_CALL;
			}
			if (!symbol || top == full)
				break;
			now += passed;
			top->self += passed;
			top++;
			top->symbol = symbol;
			top->start = now;
			top->self = 0;
			top->link = OP_NOT_LINKED;
			top->peculiarities = 0;
			if (top[-1].symbol != symbol)
				op_stack_link(stack, top);
			at = next;
		}
		ticks += delta;
		fraction = exact & FRACTION_MASK;
	}
	op_cursor_take(&in->rest, (uint64_t)(at - in->rest.at));
	in->ticks = ticks;
	in->step.time = stack->task->last = stack->last = now;
	stack->len = (uint32_t)(top - calls);
}
