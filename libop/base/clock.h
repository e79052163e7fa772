// SPDX-License-Identifier: GPL-2.0-or-later
/* Time in nanoseconds. Recorders work on the monotonic clock; the store holds wall-clock time. */
#pragma once

#include <stdint.h>
#include <time.h>

#define OP_MICROSECOND UINT64_C(1000)
#define OP_MILLISECOND UINT64_C(1000000)
#define OP_SECOND UINT64_C(1000000000)

static inline uint64_t op_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * OP_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec op_timespec(uint64_t nanoseconds)
{
	return (struct timespec){ (time_t)(nanoseconds / OP_SECOND),
				  (long)(nanoseconds % OP_SECOND) };
}

static inline uint64_t op_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return op_nanoseconds(now);
}

static inline uint64_t op_now(void)
{
	return op_clock(CLOCK_MONOTONIC);
}

static inline void op_sleep(uint64_t nanoseconds)
{
	struct timespec pause = op_timespec(nanoseconds);

	nanosleep(&pause, NULL);
}
