/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Inline code that several units share. */
#pragma once

extern volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned innermost(unsigned value)
{
	sink = value * 3;
	if (__builtin_expect(sink == 7, 0))
		__builtin_abort();
	return sink ^ value;
}

static inline __attribute__((always_inline)) unsigned middle(unsigned rounds)
{
	unsigned sum = 0;

	for (unsigned i = 0; i < rounds; i++)
		sum += innermost(sum + i);
	return sum;
}

/* The first code of its unit, though not of the unit's own file. */
static __attribute__((noinline)) unsigned from_header(unsigned rounds)
{
	return middle(rounds) + 1;
}

unsigned other(unsigned rounds);
