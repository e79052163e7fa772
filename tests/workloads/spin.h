// SPDX-License-Identifier: GPL-2.0-or-later
/* Burns a given amount of the calling thread's CPU time, nearly all of it in the caller's code. */
#pragma once

#include <time.h>

static inline __attribute__((always_inline)) long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
		for (volatile int i = 0; i < 50000; i++)
			;
}
