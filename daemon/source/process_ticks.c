// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/process_ticks.h"

#include <math.h>

#include "libop/base/util.h"

#define SLIGHT_LATENESS (50 * OP_MICROSECOND)
#define NOTABLE_LATENESS (250 * OP_MICROSECOND)
#define DECAY 0.97 /* with each tick that is planned in a phase */
#define MAX_GAIN 32.0

void process_ticks_init(struct process_ticks *ticks, uint64_t period, uint64_t jiffy, uint64_t now)
{
	*ticks = (struct process_ticks){ period, jiffy, now, .usual_lateness = SLIGHT_LATENESS };
	for (int phase = 0; phase < PROCESS_PHASES; phase++)
		ticks->share_taken[phase] = 1;
}

static double *share_at(struct process_ticks *ticks, uint64_t time)
{
	return &ticks->share_taken[time % ticks->jiffy * PROCESS_PHASES / ticks->jiffy];
}

static void remember(struct process_ticks *ticks, bool taken)
{
	double *share = share_at(ticks, ticks->next);

	*share = fmax(*share * DECAY + taken * (1 - DECAY), 1 / MAX_GAIN);
}

double process_ticks_take(struct process_ticks *ticks, uint64_t now)
{
	uint64_t lateness = now - ticks->next, step = ticks->usual_lateness / 32;
	double gain = 1 / *share_at(ticks, ticks->next);

	if (lateness > ticks->usual_lateness)
		ticks->usual_lateness += step + 1;
	else
		ticks->usual_lateness -= 3 * step;
	bool punctual = lateness <= 2 * ticks->usual_lateness + SLIGHT_LATENESS;

	ticks->wakes++;
	ticks->late_wakes += lateness > NOTABLE_LATENESS;
	remember(ticks, punctual);
	return punctual ? gain : 0;
}

void process_ticks_plan(struct process_ticks *ticks, uint64_t earliest, struct op_random *random)
{
	for (;;) {
		ticks->next +=
			(uint64_t)((double)ticks->period * op_random_between(random, 0.5, 1.5));
		if (ticks->next >= earliest)
			return;
		remember(ticks, false);
	}
}

double process_ticks_top_gain(const struct process_ticks *ticks)
{
	double least = 1;

	for (int phase = 0; phase < PROCESS_PHASES; phase++)
		least = fmin(least, ticks->share_taken[phase]);
	return 1 / least;
}
