// SPDX-License-Identifier: GPL-2.0-or-later
/* The code that sites.c inlines. The tests find its lines by their comments. */
#pragma once

#ifndef FACTOR
#define FACTOR 3
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void stir(void)
{
	sink = sink * FACTOR + 1; /* innermost */
}

static inline __attribute__((always_inline)) void mix(unsigned long rounds)
{
	while (rounds--)
		stir(); /* middle */
}
