// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel drops an ignored signal only if the thread that it is for is not traced. If that one
 * is being stopped, another is woken in its place, and epoll_wait() fails there with EINTR. By far
 * the commonest such signal is SIGCHLD, so a thread's children are kept from ending during its
 * sample: those that could run are stopped with it, and the end of one that is traced comes to us.
 */
#include "daemon/source/process_sampler.h"

/* However the parent fares, a child is not held up for longer. */
#define MAX_DELAY (50 * OP_MILLISECOND)

enum {
	MAX_CHILDREN = 64 /* the latest */
};

static void hold_child(struct process_sampler *sampler, struct process_thread *child,
		       struct process_tick tick)
{
	child->ran |= process_update_usage(sampler, child);
	if (!process_update_stat(sampler, child))
		return;
	if (!(child->flags & PROCESS_EXITING)) {
		if (child->state == 'R')
			process_hold(sampler, child, tick);
		return;
	}
	/* It never stops again, and a main thread would stay traced until all others had ended. */
	if (child->siblings == 1 && !ptrace(PTRACE_SEIZE, child->tid, 0, 0))
		process_set_hold(sampler, child, HOLD_STOPPING);
}

void process_shield(struct process_sampler *sampler, struct process_thread *thread,
		    struct process_tick tick)
{
	OP_GUARD(op_ids_free) struct op_ids children = { 0 };

	if (thread->siblings < 2 || thread->catches_children)
		return;
	process_list_children(sampler, thread, &children);
	for (size_t i = children.len - OP_MIN(children.len, (size_t)MAX_CHILDREN); i < children.len;
	     i++) {
		struct process_thread *child = op_map_pointer(&sampler->by_tid, children.at[i]);

		if (!child)
			continue;
		child->shielded = thread->tid;
		if (!child->hold)
			hold_child(sampler, child, tick);
	}
}

/* A parent that has gone to sleep may be waiting for this very child, as in vfork(). */
static bool must_wait(struct process_sampler *sampler, const struct process_thread *child)
{
	struct process_thread *parent = op_map_pointer(&sampler->by_tid, (uint64_t)child->shielded);

	return parent && (parent->hold == HOLD_STOPPING || parent->hold == HOLD_PARKED) &&
	       op_now() < parent->held_at.time + MAX_DELAY &&
	       process_update_stat(sampler, parent) &&
	       (parent->state == 'R' || parent->state == 't');
}

bool process_park(struct process_sampler *sampler, struct process_thread *thread, int signal)
{
	if (!must_wait(sampler, thread))
		return false;
	process_set_hold(sampler, thread, HOLD_PARKED);
	thread->parked_signal = signal;
	return true;
}

bool process_unpark(struct process_sampler *sampler)
{
	size_t before = sampler->parked;

	for (size_t i = 0; sampler->parked && i < sampler->threads.len; i++) {
		struct process_thread *thread = sampler->threads.at[i];

		if (thread->hold != HOLD_PARKED || must_wait(sampler, thread))
			continue;
		/* If this fails the thread has ended, which is yet to be passed on. */
		bool failed = ptrace(PTRACE_DETACH, thread->tid, 0, (long)thread->parked_signal);

		process_set_hold(sampler, thread, failed ? HOLD_STOPPING : HOLD_NONE);
	}
	return sampler->parked < before;
}
