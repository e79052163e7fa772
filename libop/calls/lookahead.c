// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Under -t, an entry waits until its call has returned or has lasted long enough, and all later
 * events wait behind it. Short calls leave the queue as they return, so it holds little more than
 * the open ones.
 */
#include "libop/calls/walker.h"

struct op_held {
	struct op_held *previous, *next;
	struct op_call_event event;
	struct op_buf values;
	struct op_call_stack *owner; /* while it is in doubt */
	uint32_t index;		     /* of its call there */
};

static void take_out(struct op_lookahead *queue, struct op_held *held)
{
	*(held->previous ? &held->previous->next : &queue->first) = held->next;
	*(held->next ? &held->next->previous : &queue->last) = held->previous;
	held->next = queue->spare;
	queue->spare = held;
}

static struct op_held *new_held(struct op_walker *walker)
{
	struct op_held *held = walker->lookahead.spare;

	if (held) {
		walker->lookahead.spare = held->next;
		return held;
	}
	if (!op_walker_spend(walker, 0, sizeof(*held)))
		return NULL;
	held = calloc(1, sizeof(*held));
	if (!held)
		op_walker_fail_memory(walker);
	return held;
}

static void copy_values(struct op_walker *walker, struct op_held *held)
{
	struct op_cursor *values = &held->event.values;
	size_t before = held->values.cap;

	held->values.len = 0;
	op_buf_put(&held->values, values->at, values->left);
	if (held->values.failed)
		op_walker_fail_memory(walker);
	op_walker_spend(walker, before, held->values.cap);
	*values = op_cursor_over(held->values.data ?: (const uint8_t *)"", held->values.len);
}

void op_lookahead_add(struct op_walker *walker, const struct op_call_event *event,
		      struct op_call_stack *owner)
{
	struct op_lookahead *queue = &walker->lookahead;
	struct op_held *held = new_held(walker);

	if (!held)
		return;
	held->event = *event;
	if (event->values.at)
		copy_values(walker, held);
	held->owner = owner;
	if (owner) {
		held->index = owner->len;
		owner->calls[owner->len].held = held;
	}
	held->previous = queue->last;
	held->next = NULL;
	*(queue->last ? &queue->last->next : &queue->first) = held;
	queue->last = held;
}

void op_lookahead_settle(struct op_walker *walker, struct op_open_call *call, bool stays)
{
	if (!call->held)
		return;
	call->held->owner = NULL;
	if (!stays)
		take_out(&walker->lookahead, call->held);
	call->held = NULL;
}

void op_lookahead_flush(struct op_walker *walker, uint64_t time)
{
	struct op_held *held;

	while ((held = walker->lookahead.first)) {
		if (held->owner) {
			struct op_open_call *call = &held->owner->calls[held->index];

			if (!call->must_stay && time < call->start + walker->min_time)
				return;
			call->must_stay = true;
			call->held = NULL;
		}
		op_walker_visit(walker, &held->event);
		take_out(&walker->lookahead, held);
	}
}

static void free_list(struct op_held *held)
{
	for (struct op_held *next; held; held = next) {
		next = held->next;
		op_buf_free(&held->values);
		free(held);
	}
}

void op_lookahead_free(struct op_lookahead *lookahead)
{
	free_list(lookahead->first);
	free_list(lookahead->spare);
}
