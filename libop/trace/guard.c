// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/guard.h"

#include <setjmp.h>
#include <signal.h>

#include "libop/base/clock.h"
#include "libop/base/util.h"

enum {
	TICKS_A_SECOND = 4,
	STACK_SIZE = 64 << 10,
};

static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGXCPU };
static struct sigaction former[OP_COUNT(signals)];
static stack_t former_stack;
static sigjmp_buf escape;
static volatile sig_atomic_t working, ticks;
static timer_t timer;
static bool has_timer;
static unsigned users;

/* LeakSanitizer's, if it is there: the library leaks when it rejects a format. */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

static void on_signal(int number, siginfo_t *info, void *context)
{
	bool is_tick = info->si_code == SI_TIMER;
	bool is_fault = number != SIGXCPU && info->si_code > 0;

	(void)context;
	if (working && (is_fault || (is_tick && ++ticks > TICKS_A_SECOND)))
		siglongjmp(escape, 1);
	if (is_tick)
		return;
	/* It is not the library's doing, so it takes its usual course. */
	for (size_t i = 0; i < OP_COUNT(signals); i++)
		if (signals[i] == number)
			sigaction(number, &former[i], NULL);
	if (!is_fault)
		raise(number);
}

void op_guard_start(void)
{
	static char stack[STACK_SIZE]; /* a deeply nested format overflows the usual one */
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | SA_ONSTACK };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGXCPU };
	struct timespec tick = op_timespec(OP_SECOND / TICKS_A_SECOND);

	if (users++)
		return;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, &former_stack);
	for (size_t i = 0; i < OP_COUNT(signals); i++)
		sigaction(signals[i], &action, &former[i]);
	has_timer = !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
	if (has_timer)
		timer_settime(timer, 0, &(struct itimerspec){ tick, tick }, NULL);
}

void op_guard_stop(void)
{
	if (--users)
		return;
	if (has_timer)
		timer_delete(timer);
	for (size_t i = 0; i < OP_COUNT(signals); i++)
		sigaction(signals[i], &former[i], NULL);
	sigaltstack(&former_stack, NULL);
}

static bool attempt(void (*work)(void *context), void *context)
{
	if (sigsetjmp(escape, 0))
		return false;
	ticks = 0;
	working = true;
	work(context);
	return true;
}

bool op_guard_run(void (*work)(void *context), void *context)
{
	if (__lsan_disable)
		__lsan_disable();
	bool finished = attempt(work, context);

	working = false;
	if (__lsan_enable)
		__lsan_enable();
	return finished;
}
