// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The arithmetic of the sampler's ticks, which come at random intervals.
 *
 * A sampler that has had to wait for a CPU runs at a moment of the scheduler's choosing, with which
 * a program may keep step. Such a tick is left out, and the others stand for more. Waits mostly end
 * at a tick of the kernel's, so that gain is kept apart for each phase between two of those.
 */
#pragma once

#include <stdbool.h>

#include "libop/base/random.h"

enum {
	PROCESS_PHASES = 8
};

struct process_ticks {
	uint64_t period, jiffy, next;
	uint64_t usual_lateness; /* its lower quartile, so that some ticks always pass */
	double share_taken[PROCESS_PHASES];
	uint64_t wakes, late_wakes;
};

/* `jiffy` is the time between the kernel's ticks. */
void process_ticks_init(struct process_ticks *ticks, uint64_t period, uint64_t jiffy, uint64_t now);
/* For the tick that is due: how many it stands for, or 0 if it is to be left out. */
double process_ticks_take(struct process_ticks *ticks, uint64_t now);
/* Sets the next one, and leaves out any before `earliest`. */
void process_ticks_plan(struct process_ticks *ticks, uint64_t earliest, struct op_random *random);
double process_ticks_top_gain(const struct process_ticks *ticks);
