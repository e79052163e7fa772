// SPDX-License-Identifier: GPL-2.0-or-later
/* Fibres whose stacks adjoin: in a local array, twice, and then in a static one. */
#include <stddef.h>
#include <ucontext.h>

#include "call.h"

enum {
	FIBRES = 2,
	STACK_SIZE = 32 << 10
};

static ucontext_t scheduler, fibres[FIBRES];
static char static_stacks[FIBRES][STACK_SIZE];

TRACED void leaf(void)
{
	AFTER();
}

TRACED void fibre(int index)
{
	swapcontext(&fibres[index], &scheduler);
	leaf();
	AFTER();
}

TRACED void schedule(char stacks[FIBRES][STACK_SIZE])
{
	for (int i = 0; i < FIBRES; i++) {
		getcontext(&fibres[i]);
		fibres[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_SIZE };
		fibres[i].uc_link = &scheduler;
		makecontext(&fibres[i], (void (*)(void))fibre, 1, i);
	}
	for (int i = 0; i < 2 * FIBRES; i++) {
		swapcontext(&scheduler, &fibres[i % FIBRES]);
		leaf();
	}
}

TRACED void with_local(void)
{
	char stacks[FIBRES][STACK_SIZE];

	schedule(stacks);
	AFTER();
}

/* The scheduler is now where a fibre was. */
TRACED void with_static(void)
{
	volatile char padding[STACK_SIZE / 2];

	padding[0] = 0;
	schedule(static_stacks);
	padding[1] = padding[0];
}

int main(void)
{
	with_local();
	with_local();
	with_static();
	return 0;
}
