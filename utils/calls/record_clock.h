// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses what the runtime counts time in, and ties that to the monotonic clock. */
#pragma once

#include "libop/calls_writer/writer.h"

struct record_clock {
	bool uses_tsc;
	uint64_t started, last;
};

void record_clock_start(struct record_clock *clock, bool avoids_tsc);
/* Defines the present moment, if it is due or if `now`. */
void record_clock_mark(struct record_clock *clock, struct op_calls_writer *writer, bool now);
/* No more than the ticks in that time, and not much fewer. */
uint64_t record_clock_ticks(const struct record_clock *clock, uint64_t nanoseconds);
