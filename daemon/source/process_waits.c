// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Time off the CPU. A thread that a tick finds blocked counts as so until the next. Its waits for a
 * CPU are timed by the kernel, and are told when they are over.
 */
#include "daemon/source/peek.h"
#include "daemon/source/process_sampler.h"

static void tell(struct process_sampler *sampler, struct process_thread *thread,
		 enum op_state state, uint64_t time)
{
	if (state != thread->told)
		process_emit(sampler, thread,
			     (struct op_record){ time, OP_RECORD_SWITCH, .state = state });
	thread->told = state;
}

void process_end_wait(struct process_sampler *sampler, struct process_thread *thread)
{
	uint64_t now = op_now();

	if (!sampler->config.wall || !thread->generation ||
	    thread->generation != thread->process->generation)
		return;
	/* What does not fit after the thread's last record is left for later. */
	uint64_t delay =
		OP_MIN(thread->usage.delay - OP_MIN(thread->usage.delay, thread->delay_told),
		       now - thread->told_at);

	if (delay) {
		tell(sampler, thread, OP_STATE_RUNNING, now - delay);
		tell(sampler, thread, OP_STATE_RUNNABLE, now - delay);
		thread->delay_told += delay;
	}
	tell(sampler, thread, OP_STATE_RUNNING, now);
}

void process_follow_waits(struct process_sampler *sampler, struct process_thread *thread, bool ran)
{
	bool blocked = thread->state != 'R' && !(thread->state == 't' && thread->hold);

	if (blocked && !ran && thread->told == OP_STATE_BLOCKED)
		return;
	process_end_wait(sampler, thread);
	if (!blocked || !process_describe(sampler, thread, 0))
		return;
	tell(sampler, thread, OP_STATE_BLOCKED, op_now());
	op_peek_at_thread((uint32_t)thread->process->pid, (uint32_t)thread->tid, &sampler->queue,
			  &sampler->error);
	thread->told_at = op_now();
}
