// SPDX-License-Identifier: GPL-2.0-or-later
/* Two fibres yield inside calls. One has its stack in main's frame, and the other throws. */
#include <cstdio>
#include <ucontext.h>

#include "call.h"

enum {
	STACK_SIZE = 64 << 10,
	ROUNDS = 3,
};

static ucontext_t scheduler, fibres[2];

TRACED void yield(int which)
{
	printf("%d yields\n", which);
	swapcontext(&fibres[which], &scheduler);
	AFTER();
}

TRACED void step(int which)
{
	yield(which);
	if (which)
		throw 1;
}

TRACED void plain()
{
	for (int i = 0; i < ROUNDS; i++)
		step(0);
	AFTER();
}

TRACED void throwing()
{
	for (int i = 0; i < ROUNDS; i++) {
		try {
			step(1);
		} catch (int) {
			puts("caught");
		}
	}
}

TRACED void between()
{
	AFTER();
}

int main()
{
	static char far_stack[STACK_SIZE];
	char near_stack[STACK_SIZE];

	for (int i = 0; i < 2; i++) {
		getcontext(&fibres[i]);
		fibres[i].uc_stack = { i ? far_stack : near_stack, 0, STACK_SIZE };
		fibres[i].uc_link = &scheduler;
		makecontext(&fibres[i], i ? throwing : plain, 0);
	}
	for (int i = 0; i < 2 * (ROUNDS + 1); i++) {
		swapcontext(&scheduler, &fibres[i % 2]);
		between();
	}
	return 0;
}
