// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One sample, from attaching to detaching.
 *
 * A tick that finds a thread on a CPU counts as one sample, which is right on average for threads
 * of any length. On a busy machine it also stands for the ticks that were left out. The counts are
 * then steered towards the thread's CPU time.
 */
#include <math.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "daemon/source/process_sampler.h"

/* A thread that the sampler's own waking has preempted was queued about this long before. */
#define WAKING_TIME (50 * OP_MICROSECOND)
#define CHATTY_SHARE 0.15

enum {
	CHATTY_MEMORY = 32, /* samples */
	NOISE = 4,	    /* the samples by which a thread may be ahead or behind */
	MAX_OWED = 48,	    /* the rest stays unsampled */
	INSTALMENTS = 8,    /* or else the first moment after a late tick would get it all */
	RED_ZONE = 128,
	MAX_COPY = 2 << 20,
	MAX_STACK_SIZE = 64 << 20,
	BLIND_COPY = 64 << 10,				    /* of a stack whose end is unknown */
	FLAGS_NEVER_STOPS = PROCESS_EXITING | 0x10 | 0x4000 /* or a worker of the kernel's */
};

void process_set_hold(struct process_sampler *sampler, struct process_thread *thread,
		      enum process_hold hold)
{
	sampler->held += (size_t)(!!hold - !!thread->hold);
	sampler->parked += (size_t)((hold == HOLD_PARKED) - (thread->hold == HOLD_PARKED));
	thread->hold = hold;
}

void process_hold(struct process_sampler *sampler, struct process_thread *thread,
		  struct process_tick tick)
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
}

/* If it was waiting for a CPU, the scheduler has chosen the place, and may keep step with it. */
static bool was_on_cpu(const struct process_sampler *sampler, const struct process_thread *thread,
		       uint64_t now)
{
	uint64_t waited = thread->usage.delay - thread->held_usage.delay;
	struct process_usage own = { .delay = thread->held_at.own_delay };

	if (!waited)
		return true;
	process_read_usage(sampler->own_schedstat, &own);
	return waited + (own.delay - thread->held_at.own_delay) <=
	       now - thread->held_at.planned + WAKING_TIME;
}

/* The ticks that have passed in one system call, since the thread was last seen. */
static double ticks_in_kernel(const struct process_sampler *sampler,
			      const struct process_thread *thread, uint64_t now)
{
	uint64_t used = thread->usage.time - OP_MIN(thread->usage.time, thread->held_usage.time);
	double ticks = (double)OP_MIN(used, now - thread->held_at.time) / (double)sampler->period;

	return thread->hold == HOLD_STOPPING ? floor(ticks) : ticks;
}

static uint64_t weigh(struct process_sampler *sampler, struct process_thread *thread, uint64_t now)
{
	bool fair = thread->hold == HOLD_STOPPING && was_on_cpu(sampler, thread, now);
	double period = (double)sampler->period, top_gain = process_ticks_top_gain(&sampler->clock);
	double noise = NOISE * top_gain;
	/* A gain is no more than a guess, and short threads are too short to be steered. */
	bool ahead = (double)sampler->samples > (double)sampler->time_seen / period + noise;
	double count =
		fair * (ahead ? 1 : thread->held_at.gain) + ticks_in_kernel(sampler, thread, now);
	double behind = (double)(int64_t)(thread->usage.time - thread->counted) / period - count;

	if (fair && behind > noise) {
		double owed = fmin(behind - noise, MAX_OWED * top_gain);

		thread->counted += (uint64_t)((behind - noise - owed) * period);
		count += owed / INSTALMENTS;
	} else if (behind < -noise) {
		count = fmax(count + behind + noise, 0);
	}
	uint64_t whole = (uint64_t)(count + op_random_between(&sampler->random, 0, 1));

	thread->counted += whole * sampler->period;
	return whole;
}

static void tally(struct process_sampler *sampler, struct process_thread *thread, uint64_t count,
		  bool at_call)
{
	sampler->stops++;
	sampler->samples += count;
	sampler->samples_at_calls += at_call ? count : 0;
	thread->at_calls += (at_call - thread->at_calls) / CHATTY_MEMORY;
	thread->chatty |= thread->at_calls > CHATTY_SHARE;
	if (thread->chatty)
		sampler->leader = thread->tid;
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
	tally(sampler, thread, count, process_is_at_call(thread->tid, registers));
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
	if (!process_repair_begin(thread->tid, &registers, &thread->repair)) {
		if (thread->repair.failed)
			process_note(
				sampler,
				"a sample may have cut system call %ld of \"%s\" short. On this "
				"arm64 kernel that could not be undone; --backend=perf cuts none.",
				thread->repair.call.number, thread->name);
		return HOLD_NONE;
	}
	thread->held_usage = thread->usage;
	thread->held_at.time = now;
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
	if (!hold && thread && process_park(sampler, thread, signal_of(status)))
		hold = HOLD_PARKED;
	/* If this fails the thread has been killed, and its end is yet to be reported. */
	if (!hold && ptrace(PTRACE_DETACH, tid, 0, (long)signal_of(status)))
		hold = HOLD_STOPPING;
	if (!thread)
		return;
	process_set_hold(sampler, thread, hold);
	if (!captured.sample.count)
		return;
	process_end_wait(sampler, thread);
	process_emit(sampler, thread,
		     (struct op_record){ .type = OP_RECORD_SAMPLE, .sample = captured.sample });
}
