// SPDX-License-Identifier: GPL-2.0-or-later
/* Inlines a function of a header at two sites, which work in the ratio 3:1. Usage: sites TURNS */
#include <stdlib.h>

#include "sites.h"

/* This gives one line two frames. */
#define NESTED(outer, inner)                                                                       \
	static inline __attribute__((always_inline)) void inner(void)                              \
	{                                                                                          \
		stir();                                                                            \
	}                                                                                          \
	static __attribute__((noinline)) void outer(void)                                          \
	{                                                                                          \
		inner();                                                                           \
	}

NESTED(twice, relay) /* twice */

static __attribute__((noinline)) void both(unsigned long rounds)
{
	mix(3 * rounds); /* three */
	mix(rounds + 1); /* one */
}

int main(int argc, char **argv)
{
	/* Turns of uneven length keep no step with the timer. */
	for (long turn = argc > 1 ? atol(argv[1]) : 0; turn > 0; turn--)
		both(20000 + (unsigned long)turn * 7919 % 20000);
	twice();
	return 0;
}
