// SPDX-License-Identifier: GPL-2.0-or-later
/* The arithmetic of counters that share the hardware with others. */
#pragma once

#include "libop/base/util.h"

/* As the kernel gives it. Times are in nanoseconds. */
struct count_reading {
	uint64_t value, enabled, running;
};

/* What a row of a report sums up. */
struct count_total {
	uint64_t raw, estimate, enabled, running;
};

/*
 * Joins the readings of one task on two types of core. Each was enabled all along but could run
 * only while the task was on its type, so it is the sum of the running times that tells whether
 * anything was missed.
 */
static inline void count_join_core_type(struct count_reading *all, struct count_reading one)
{
	all->value += one.value;
	all->running += one.running;
	all->enabled = OP_MAX(all->enabled, one.enabled);
}

/* Adds one task or CPU, scaled by its own share of the time. */
static inline void count_add(struct count_total *total, struct count_reading reading)
{
	uint64_t estimate = reading.value;

	/* Times from different counters are read at different moments, and never quite agree. */
	if (reading.running >= reading.enabled - reading.enabled / 10000)
		reading.enabled = reading.running;
	if (reading.running && reading.running < reading.enabled) {
		unsigned __int128 scaled =
			((unsigned __int128)reading.value * reading.enabled + reading.running / 2) /
			reading.running;

		estimate = (uint64_t)OP_MIN(scaled, UINT64_MAX);
	}
	total->raw += reading.value;
	total->estimate = op_add_saturated(total->estimate, estimate);
	total->enabled += reading.enabled;
	total->running += reading.running;
}
