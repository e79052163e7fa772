// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/jitter.h"

#include <math.h>

#include "libop/base/util.h"

#define SHORTEST_PERIOD (10 * OP_MICROSECOND) /* the kernel's limit */
/* Restarts cost a wake-up and two calls to the timer's CPU, so their rate is bounded. */
#define SHORTEST_DELAY (10 * OP_MILLISECOND)
#define LONGEST_DELAY (100 * OP_MILLISECOND)

enum {
	SAMPLES_PER_RESTART = 10
};

static uint64_t time_between_restarts(uint64_t mean)
{
	return OP_MAX(mean * SAMPLES_PER_RESTART, SHORTEST_DELAY);
}

void op_jitter_init(struct op_jitter *jitter, uint64_t mean)
{
	double run = (double)time_between_restarts(mean) / (double)mean;
	/*
	 * A spread of a half scatters the phase over a whole period. But the samples of one run
	 * share their period, which adds a variance of (run * spread)^2 / 3 to a count of `run`:
	 * longer runs get a spread that keeps it within the sampling noise.
	 */
	double spread = fmin(fmin(0.5, sqrt(3 / run)), 1 - (double)SHORTEST_PERIOD / (double)mean);

	*jitter = (struct op_jitter){
		.mean = mean,
		.period = mean,
		.spread = spread,
		.debt_limit = 2 + 2 * run * spread / (1 - spread),
	};
}

uint64_t op_jitter_delay(uint64_t mean, struct op_random *random)
{
	uint64_t delay = OP_MIN(time_between_restarts(mean), LONGEST_DELAY);

	return (uint64_t)((double)delay * op_random_between(random, 0.5, 1.5));
}

unsigned op_jitter_sample(struct op_jitter *jitter)
{
	jitter->samples++;
	jitter->debt += (double)jitter->period / (double)jitter->mean;
	unsigned count = jitter->debt > jitter->debt_limit ? 2 : jitter->debt > -jitter->debt_limit;

	jitter->debt -= count;
	return count;
}

bool op_jitter_due(const struct op_jitter *jitter)
{
	return jitter->samples >= SAMPLES_PER_RESTART / 2;
}

uint64_t op_jitter_restart(struct op_jitter *jitter, uint64_t elapsed, struct op_random *random)
{
	uint64_t ticks = elapsed / jitter->period;
	/* Ticks in excluded code give no sample, and the discarded time is like the rest. */
	double seen = ticks > jitter->samples ? (double)jitter->samples / (double)ticks : 1;
	double change = op_random_between(random, 0, jitter->spread);

	jitter->debt += seen * (double)(elapsed % jitter->period) / (double)jitter->mean;
	jitter->period =
		(uint64_t)((double)jitter->mean * (jitter->debt > 0 ? 1 - change : 1 + change));
	jitter->samples = 0;
	return jitter->period;
}
