// SPDX-License-Identifier: GPL-2.0-or-later
/* A small seeded generator (SplitMix64), for jitter and tests. It is not for secrets. */
#pragma once

#include <stdint.h>
#include <sys/random.h>

#include "libop/base/clock.h"

struct op_random {
	uint64_t state;
};

static inline uint64_t op_mix(uint64_t x)
{
	x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
	return x ^ (x >> 31);
}

static inline uint64_t op_random_seed(void)
{
	uint64_t seed;

	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) != sizeof(seed))
		seed = op_mix(op_now());
	return seed;
}

static inline uint64_t op_random_next(struct op_random *random)
{
	random->state += UINT64_C(0x9e3779b97f4a7c15);
	return op_mix(random->state);
}

/* Uniform in [low, high). */
static inline double op_random_between(struct op_random *random, double low, double high)
{
	return low + (high - low) * (double)(op_random_next(random) >> 11) * 0x1p-53;
}
