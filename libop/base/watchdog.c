// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/watchdog.h"

#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "libop/base/clock.h"

static __thread sigjmp_buf *volatile escape;

static void bark(int signal)
{
	(void)signal;
	if (escape)
		siglongjmp(*escape, 1);
}

static bool attempt(void (*work)(void *context), void *context, timer_t timer, uint64_t limit)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0)) {
		escape = NULL;
		return false;
	}
	escape = &here;
	timer_settime(timer, 0, &(struct itimerspec){ .it_value = op_timespec(limit) }, NULL);
	work(context);
	escape = NULL;
	return true;
}

bool op_watchdog_run(void (*work)(void *context), void *context, uint64_t limit)
{
	struct sigaction action = { .sa_handler = bark, .sa_flags = SA_NODEFER | SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };
	timer_t timer;

	event._sigev_un._tid = gettid(); /* glibc has no better name for it */
	if (sigaction(SIGVTALRM, &action, NULL) ||
	    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer)) {
		work(context);
		return true;
	}
	bool finished = attempt(work, context, timer, limit);

	timer_delete(timer);
	return finished;
}
