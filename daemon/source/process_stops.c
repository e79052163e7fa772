// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One sample, from attaching to detaching.
 *
 * A tick that finds a thread on a CPU counts as one sample, which is right on average for threads
 * of any length. Ticks come late on a busy machine, so the counts are also kept within a few
 * periods of the thread's CPU time.
 */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "daemon/source/process_sampler.h"

/* A thread that the sampler's own waking has preempted was queued about this long before. */
#define WAKING_TIME (50 * OP_MICROSECOND)

enum {
	NOISE = 4,	  /* the samples by which a thread may be ahead or behind */
	MAX_OWED = 48, /* the rest stays unsampled */
	INSTALMENTS = 8, /* or else the first moment after a late tick would get it all */
	RED_ZONE = 128,
	MAX_COPY = 2 << 20,
	MAX_STACK_SIZE = 64 << 20,
	BLIND_COPY = 64 << 10, /* of a stack whose end is unknown */
	FLAGS_NEVER_STOPS = 0x4 | 0x10 | 0x4000 /* it is exiting, or a worker of the kernel's */
};

void process_set_hold(struct process_sampler *sampler, struct process_thread *thread,
		      enum process_hold hold)
{
	sampler->held += (size_t)(!!hold - !!thread->hold);
	thread->hold = hold;
}

void process_tell_state(struct process_sampler *sampler, struct process_thread *thread,
			enum op_state state)
{
	if (sampler->config.wall && state != thread->told)
		process_emit(sampler, thread,
			     (struct op_record){ .type = OP_RECORD_SWITCH, .state = state });
	thread->told = state;
}

void process_hold(struct process_sampler *sampler, struct process_thread *thread, uint64_t tick,
		  uint64_t own_delay)
{
	long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;

	if (thread->flags & FLAGS_NEVER_STOPS)
		return;
	if (thread->layout.start_stack && thread->layout.start_stack <= UINT32_MAX) {
		process_note(sampler, "\"%s\" was not sampled: it is a 32-bit program.",
			     thread->name);
		return;
	}
	if (ptrace(PTRACE_SEIZE, thread->tid, 0, options)) {
		/* One that has just ended is refused too, but only once. */
		if (errno == EPERM && thread->refused)
			process_note(sampler,
				     "\"%s\" could not be sampled: it is set-ID, not dumpable, or "
				     "under a debugger.",
				     thread->name);
		thread->refused = true;
		return;
	}
	ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
	process_set_hold(sampler, thread, HOLD_STOPPING);
	thread->refused = false;
	thread->held_at = tick;
	thread->held_usage = thread->usage;
	thread->own_delay = own_delay;
}

/* If it was waiting for a CPU, the scheduler has chosen the place, and may keep step with it. */
static bool was_on_cpu(const struct process_sampler *sampler, const struct process_thread *thread,
		       uint64_t now)
{
	uint64_t waited = thread->usage.delay - thread->held_usage.delay;
	struct process_usage own = { .delay = thread->own_delay };

	if (!waited)
		return true;
	process_read_usage(sampler->own_schedstat, &own);
	return waited + (own.delay - thread->own_delay) <= now - thread->held_at + WAKING_TIME;
}

/* The ticks that have passed in one system call, since the thread was last seen. */
static uint64_t ticks_in_kernel(struct process_sampler *sampler,
				const struct process_thread *thread, uint64_t now)
{
	uint64_t used = thread->usage.time - OP_MIN(thread->usage.time, thread->held_usage.time);
	uint64_t time = OP_MIN(used, now - thread->held_at);

	if (thread->hold == HOLD_STOPPING)
		return time / sampler->period;
	return (time + op_random_next(&sampler->random) % sampler->period) / sampler->period;
}

static uint64_t weigh(struct process_sampler *sampler, struct process_thread *thread, uint64_t now)
{
	bool fair = thread->hold == HOLD_STOPPING && was_on_cpu(sampler, thread, now);
	int64_t count = (int64_t)(fair + ticks_in_kernel(sampler, thread, now));
	int64_t period = (int64_t)sampler->period;
	int64_t behind = (int64_t)(thread->usage.time - thread->counted) / period - count;

	if (fair && behind > NOISE) {
		int64_t owed = OP_MIN(behind - NOISE, MAX_OWED);

		thread->counted += (uint64_t)((behind - NOISE - owed) * period);
		count += (owed + (int64_t)(op_random_next(&sampler->random) % INSTALMENTS)) /
			 INSTALMENTS;
	} else if (behind < -NOISE) {
		count = OP_MAX(count + behind + NOISE, 0);
	}
	thread->counted += (uint64_t)(count * period);
	return (uint64_t)count;
}

/* A thread of glibc or musl has its descriptor just above its stack. */
static size_t copy_size(const struct process_thread *thread, uint64_t start, uint64_t descriptor)
{
	uint64_t size = OP_MIN(thread->layout.start_stack - start, descriptor - start);

	return size > MAX_STACK_SIZE ? BLIND_COPY : OP_MIN(size + RED_ZONE, (uint64_t)MAX_COPY);
}

/* What is read while the thread is stopped, to be sent once it runs again. */
struct capture {
	struct op_sample_record sample;
	struct op_user_stack user;
};

static void capture(struct process_sampler *sampler, struct process_thread *thread,
		    const struct user_regs_struct *registers, uint64_t now, struct capture *into)
{
	struct op_user_stack *user = &into->user;

	process_update_usage(sampler, thread);
	uint64_t count = weigh(sampler, thread, now);

	*user = (struct op_user_stack){ sampler->config.unwind,
					.walk = process_walk_from(registers) };
	if (!count || !process_update_stat(sampler, thread) ||
	    !process_describe(sampler, thread, user->walk.pc))
		return;
	into->sample = (struct op_sample_record){ user->walk.pc, count, .cpu = thread->cpu };
	sampler->samples += count;
	sampler->samples_at_calls += process_is_at_call(thread->tid, registers) ? count : 0;
	if (!sampler->config.stack_depth)
		return;
	user->copy = sampler->copy = sampler->copy ?: malloc(MAX_COPY);
	if (!user->copy) {
		(void)op_fail_memory(&sampler->error);
		return;
	}
	uint64_t sp = user->walk.registers[OP_REG_SP];
	uint64_t descriptor = process_thread_pointer(thread->tid, registers);

	/* An epilogue's rules refer to what it has popped, but there may be no memory there. */
	for (int below = RED_ZONE; below >= 0 && !user->copy_size; below -= RED_ZONE) {
		user->copy_start = sp - (uint64_t)below;
		user->copy_size =
			process_read_memory(thread->tid, user->copy_start, sampler->copy,
					    copy_size(thread, user->copy_start, descriptor));
	}
	into->sample.stack_end = OP_STACK_ROOT;
	into->sample.user = user;
}

static int signal_of(int status)
{
	return status < NSIG ? status : 0;
}

/* Each of these three returns the hold that the thread is in afterwards. */
static enum process_hold take_exec(struct process_sampler *sampler, struct process_thread *thread,
				   int status)
{
	if (thread->hold != HOLD_EXECUTING) {
		/* The registers can be set only once the call is returning. */
		return process_lacks_privileges(thread->tid) &&
				       !ptrace(PTRACE_SYSCALL, thread->tid, 0, 0)
			       ? HOLD_EXECUTING
			       : HOLD_NONE;
	}
	if (status != PROCESS_CALL_STOP || !process_repeat_exec(thread->tid)) {
		process_update_stat(sampler, thread);
		process_note(sampler,
			     "\"%s\" ran without its set-ID privileges, because it was sampled as "
			     "it started.",
			     thread->name);
	}
	return HOLD_NONE;
}

static enum process_hold take_first_stop(struct process_sampler *sampler,
					 struct process_thread *thread, int status, uint64_t now,
					 struct capture *captured)
{
	struct user_regs_struct registers;

	if (!process_get_registers(thread->tid, &registers))
		return HOLD_NONE;
	capture(sampler, thread, &registers, now, captured);
	if (status >> 8 == PTRACE_EVENT_EXEC)
		return take_exec(sampler, thread, status);
	/* A signal that is ignored would not have come at all, had the thread not been traced. */
	if (status != PROCESS_INTERRUPT_STOP && !process_is_ignored(thread->tid, status))
		return HOLD_NONE;
	if (!process_repair_begin(thread->tid, &registers, &thread->repair))
		return HOLD_NONE;
	thread->held_usage = thread->usage;
	thread->held_at = now;
	return HOLD_REPAIRING;
}

static enum process_hold take_repair_stop(struct process_sampler *sampler,
					  struct process_thread *thread, int status, uint64_t now,
					  struct capture *captured)
{
	if (process_repair_step(thread->tid, status, &thread->repair))
		return HOLD_REPAIRING;
	capture(sampler, thread, &thread->repair.registers, now, captured);
	return HOLD_NONE;
}

void process_take_stop(struct process_sampler *sampler, pid_t tid, int status)
{
	struct process_thread *thread = op_map_pointer(&sampler->by_tid, (uint64_t)tid);
	enum process_hold hold = HOLD_NONE;
	struct capture captured = { 0 };
	uint64_t now = op_now();
	unsigned long former;

	/* Whichever thread executes a program becomes the main one. */
	if (status >> 8 == PTRACE_EVENT_EXEC && !ptrace(PTRACE_GETEVENTMSG, tid, 0, &former) &&
	    (pid_t)former != tid) {
		struct process_thread *old = op_map_pointer(&sampler->by_tid, former);

		if (old)
			process_set_hold(sampler, old, HOLD_NONE);
		if (thread)
			hold = take_exec(sampler, thread, status);
	} else if (thread && thread->hold == HOLD_STOPPING) {
		hold = take_first_stop(sampler, thread, status, now, &captured);
	} else if (thread && thread->hold == HOLD_REPAIRING) {
		hold = take_repair_stop(sampler, thread, status, now, &captured);
	} else if (thread && thread->hold == HOLD_EXECUTING) {
		hold = take_exec(sampler, thread, status);
	}
	/* If this fails the thread has been killed, and its end is yet to be reported. */
	if (!hold && ptrace(PTRACE_DETACH, tid, 0, (long)signal_of(status)))
		hold = HOLD_STOPPING;
	if (!thread)
		return;
	process_set_hold(sampler, thread, hold);
	if (!captured.sample.count)
		return;
	process_tell_state(sampler, thread, OP_STATE_RUNNING);
	process_emit(sampler, thread,
		     (struct op_record){ .type = OP_RECORD_SAMPLE, .sample = captured.sample });
}
