// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The arithmetic of a timer that cannot keep step with a program.
 *
 * The kernel's timer has a fixed period, so the recorder restarts it about every ten samples, at a
 * random moment and with a new random period. A running debt steers those periods, so that one
 * sample still stands for the mean period although each restart discards part of one.
 */
#pragma once

#include <stdbool.h>

#include "libop/base/random.h"

struct op_jitter {
	uint64_t mean, period;
	double spread;	   /* periods lie within this fraction of the mean */
	double debt;	   /* samples owed; negative if too many were taken */
	double debt_limit; /* more than steering can cause */
	uint64_t samples;  /* since the restart */
};

void op_jitter_init(struct op_jitter *jitter, uint64_t mean);
/* How long to wait before looking again for timers that are due. */
uint64_t op_jitter_delay(uint64_t mean, struct op_random *random);

/*
 * Notes a sample, and returns how many it counts as. That is 1, unless the recorder has been held
 * up and left the timer at one period for too long.
 */
unsigned op_jitter_sample(struct op_jitter *jitter);
bool op_jitter_due(const struct op_jitter *jitter);
/* Chooses the period for a restart. The timer has run for `elapsed` since the last. */
uint64_t op_jitter_restart(struct op_jitter *jitter, uint64_t elapsed, struct op_random *random);
