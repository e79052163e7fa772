// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel drops an ignored signal only if the thread that it is for is not traced. If that one
 * is being stopped, another is woken in its place, and a fragile wait fails there with EINTR. So
 * before such a sample, each sibling in a fragile wait is made to begin it again under
 * PTRACE_SYSCALL, and stays traced until it is over. If it is woken in vain, it begins once more.
 * Its arguments are never changed, so the sampler ends the wait when the first timeout is due.
 */
#include "daemon/source/process_sampler.h"

/* A wait is left alone if a guard could make its timeout later by more, and by over a hundredth. */
#define MAX_LATENESS (4 * OP_MILLISECOND)
/* With frequent ticks, only a wait for a CPU explains that, and the program meets those anyway. */
#define BUSY_LATENESS (50 * OP_MILLISECOND)
#define MAX_DELAY (10 * OP_MILLISECOND)

enum {
	MAX_SIBLINGS = 64, /* the oldest, which the kernel tries first */
	LOOK_EVERY = 16	   /* ticks, at a restless thread that has made no fragile wait yet */
};

/* A signal for a process is for its main thread, except that SIGCHLD is for the parent thread. */
static bool is_addressee(const struct process_thread *thread)
{
	return thread->tid == thread->process->pid ||
	       (thread->had_children && !thread->catches_children);
}

static uint64_t allowed_lateness(const struct process_sampler *sampler,
				 const struct process_guard *guard)
{
	return OP_MAX(2 * sampler->period <= MAX_LATENESS ? BUSY_LATENESS : MAX_LATENESS,
		      guard->wait.timeout / 100);
}

static void begin(struct process_sampler *sampler, struct process_thread *thread,
		  struct process_tick tick)
{
	struct process_guard *guard = &thread->guard;

	guard->examined = thread->usage.slices;
	if (!process_find_fragile_wait(sampler, thread, &guard->wait))
		return;
	thread->fragile = true;
	if ((guard->wait.timeout && thread->still_doubt > allowed_lateness(sampler, guard)) ||
	    !process_seize(sampler, thread))
		return;
	thread->ran |= process_update_usage(sampler, thread);
	guard->stage = GUARD_WAKING;
	guard->deadline = guard->wait.timeout ? thread->still_since + guard->wait.timeout : 0;
	process_interrupt(sampler, thread, tick);
}

static void guard_sibling(struct process_sampler *sampler, struct process_thread *thread,
			  uint64_t signals, struct process_tick tick)
{
	if (thread->hold || thread->gone)
		return;
	if (thread->looked != sampler->ticks && !process_is_idle(sampler, thread))
		thread->ran |= process_update_usage(sampler, thread);
	bool restless = thread->ran || thread->last_ran == sampler->ticks;

	if ((thread->usage.slices == thread->guard.examined && !(restless && thread->fragile)) ||
	    (restless && !thread->fragile && sampler->ticks % LOOK_EVERY) ||
	    !process_update_stat(sampler, thread))
		return;
	if (thread->state == 'S' && signals & ~thread->blocked)
		begin(sampler, thread, tick);
	else if (thread->state != 'R')
		thread->guard.examined = thread->usage.slices;
	else if (thread->fragile)
		process_hold(sampler, thread, tick); /* lest it begin a wait meanwhile */
}

void process_guard_siblings(struct process_sampler *sampler, struct process_thread *thread,
			    struct process_tick tick)
{
	struct process_thread *sibling = TAILQ_FIRST(&thread->process->members);

	if (thread->siblings < 2 || !thread->ignored || !is_addressee(thread))
		return;
	for (int i = 0; sibling && i < MAX_SIBLINGS; i++, sibling = TAILQ_NEXT(sibling, member))
		if (sibling != thread)
			guard_sibling(sampler, sibling, thread->ignored, tick);
}

bool process_guard_detains(const struct process_thread *thread)
{
	const struct process_thread *other = TAILQ_FIRST(&thread->process->members);

	for (int i = 0; thread->fragile && other && i < MAX_SIBLINGS; i++) {
		if (other != thread && other->hold == HOLD_STOPPING &&
		    (other->state == 'R' || other->state == 't') && other->ignored &&
		    is_addressee(other) && op_now() < other->held_at.time + MAX_DELAY)
			return true;
		other = TAILQ_NEXT(other, member);
	}
	return false;
}

bool process_guard_restart(struct process_sampler *sampler, struct process_thread *thread,
			   const struct user_regs_struct *registers)
{
	struct process_guard *guard = &thread->guard;
	const struct process_call *known = &guard->wait.call;

	if (!guard->stage || process_result(registers) != -EINTR ||
	    !process_returns_from(thread->tid, registers, known))
		return false;
	process_update_usage(sampler, thread);
	/* If it has woken more than once, this may be a later call. */
	if (guard->stage == GUARD_WAKING && guard->deadline &&
	    thread->usage.slices != guard->examined + 1)
		guard->deadline = op_now() + guard->wait.timeout;
	guard->registers = *registers;
	guard->stage = GUARD_ENTERING;
	return process_restart_call(thread->tid, *registers, known) &&
	       !ptrace(PTRACE_SYSCALL, thread->tid, 0, 0);
}

static enum process_hold take_entry(struct process_sampler *sampler, struct process_thread *thread,
				    int status)
{
	struct process_guard *guard = &thread->guard;

	if (status == PROCESS_CALL_STOP) {
		guard->stage = GUARD_ASLEEP;
		guard->entered_at = op_now();
		if (guard->deadline)
			sampler->next_expiry = OP_MIN(sampler->next_expiry, guard->deadline);
	} else if (status != PROCESS_INTERRUPT_STOP && !process_is_ignored(thread->tid, status)) {
		/* A real signal would have cut the wait too. */
		process_set_registers(thread->tid, &guard->registers);
		return HOLD_NONE;
	}
	return ptrace(PTRACE_SYSCALL, thread->tid, 0, 0) ? HOLD_NONE : HOLD_GUARDING;
}

enum process_hold process_guard_step(struct process_sampler *sampler, struct process_thread *thread,
				     int status)
{
	struct process_guard *guard = &thread->guard;
	struct user_regs_struct registers;

	if (guard->stage == GUARD_ENTERING)
		return take_entry(sampler, thread, status);
	if (status != PROCESS_CALL_STOP || guard->stage == GUARD_DISMISSED ||
	    !process_get_registers(thread->tid, &registers) || process_result(&registers) != -EINTR)
		return HOLD_NONE;
	if (guard->deadline && op_now() >= guard->deadline) {
		struct process_signals signals = process_read_signals(thread->tid);

		process_set_result(&registers, guard->wait.expiry);
		if (!(signals.pending & ~signals.ignored))
			process_set_registers(thread->tid, &registers);
		return HOLD_NONE;
	}
	/* The next stop tells whether the job is being stopped, and is the place for a restart. */
	guard->stage = GUARD_WOKEN;
	thread->held_at.time = op_now();
	ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
	ptrace(PTRACE_CONT, thread->tid, 0, 0);
	return HOLD_STOPPING;
}

void process_guard_expire(struct process_sampler *sampler)
{
	uint64_t now = op_now();

	if (now < sampler->next_expiry)
		return;
	sampler->next_expiry = UINT64_MAX;
	op_vec_each(thread, &sampler->threads) {
		const struct process_guard *guard = &(*thread)->guard;

		if (guard->stage != GUARD_ASLEEP || !guard->deadline)
			continue;
		if (now >= guard->deadline)
			ptrace(PTRACE_INTERRUPT, (*thread)->tid, 0, 0);
		else
			sampler->next_expiry = OP_MIN(sampler->next_expiry, guard->deadline);
	}
}

bool process_guard_is_needed(const struct process_sampler *sampler,
			     const struct process_thread *thread)
{
	const struct process_guard *guard = &thread->guard;

	if (guard->stage != GUARD_ASLEEP)
		return guard->stage != GUARD_NONE;
	return guard->deadline && guard->entered_at + guard->wait.timeout >
					  guard->deadline + allowed_lateness(sampler, guard);
}

void process_guard_dismiss(struct process_thread *thread)
{
	if (thread->guard.stage == GUARD_ASLEEP)
		thread->guard.stage = GUARD_DISMISSED;
}
