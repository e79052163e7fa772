// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: call_signals [aside] [jump]
 * Makes calls under a storm of signals, until 2,000 have come. It prints how often it has called
 * leaf() and in_handler(). The handler can run on a stack of its own, and can leave by a jump.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include "call.h"

enum {
	SIGNALS = 2000,
	MAX_NESTED = 4
};

static volatile long leaves, handled, nested;
static volatile bool jumps, paused = true;
static sigjmp_buf landing;

TRACED void leaf(void)
{
	leaves++;
}

TRACED void branch(void)
{
	leaf();
	leaf();
	AFTER();
}

TRACED void in_handler(void)
{
	handled++;
}

TRACED void handler(int number)
{
	in_handler();
	if (handled >= SIGNALS)
		signal(number, SIG_IGN);
	if (!jumps)
		return;
	/* The jump unblocks the signal first, so on a slow machine handlers would fill the stack.
	 */
	if (++nested >= MAX_NESTED)
		paused = !setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	siglongjmp(landing, 1);
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = handler };
	char aside[1 << 16];

	for (int i = 1; i < argc; i++) {
		jumps |= strcmp(argv[i], "jump") == 0;
		action.sa_flags |= strcmp(argv[i], "aside") == 0 ? SA_ONSTACK : 0;
	}
	sigaltstack(&(stack_t){ .ss_sp = aside, .ss_size = sizeof(aside) }, NULL);
	sigaction(SIGALRM, &action, NULL);
	sigsetjmp(landing, 1);
	nested = 0;
	if (paused)
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, NULL);
	paused = false;
	while (handled < SIGNALS)
		branch();
	printf("%ld %ld\n", leaves, handled);
	return 0;
}
