// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/ticks.h"

#include "libop/base/util.h"

int op_ticks_add(struct op_ticks *ticks, struct op_moment moment)
{
	const struct op_moment *last = ticks->len ? &ticks->at[ticks->len - 1] : NULL;

	if (moment.ticks > OP_CALLS_MAX_TIME || moment.ns > OP_CALLS_MAX_TIME ||
	    (last && (moment.ticks <= last->ticks || moment.ns <= last->ns)))
		return 0;
	return op_vec_push(ticks, moment);
}

/* At most OP_CALLS_MAX_TIME. Some supported machines have no 128-bit type. */
static uint64_t scale(uint64_t ticks, uint64_t slope)
{
	uint64_t low = (uint64_t)(uint32_t)ticks * (uint32_t)slope;
	uint64_t inner = (ticks >> 32) * (uint32_t)slope + (low >> 32);
	uint64_t middle = (uint32_t)ticks * (slope >> 32) + (uint32_t)inner;
	uint64_t high = (ticks >> 32) * (slope >> 32) + (inner >> 32) + (middle >> 32);

	if (high >= OP_CALLS_MAX_TIME >> (64 - OP_SLOPE_BITS))
		return OP_CALLS_MAX_TIME;
	return high << (64 - OP_SLOPE_BITS) | (uint32_t)middle >> (OP_SLOPE_BITS - 32);
}

/* Rounded up, so that a time that is a whole number of nanoseconds comes out as that. */
static uint64_t slope_after(const struct op_moment *moment)
{
	uint64_t run = moment[1].ticks - moment->ticks, rise = moment[1].ns - moment->ns;
	uint64_t slope = rise / run, rest = rise % run;

	if (slope >> (63 - OP_SLOPE_BITS))
		return UINT64_MAX;
	for (unsigned bit = 0; bit < OP_SLOPE_BITS; bit++) {
		bool fits = (rest <<= 1) >= run;

		slope = slope << 1 | fits;
		rest -= fits ? run : 0;
	}
	return slope + (rest > 0);
}

uint64_t op_tick_line_at(const struct op_tick_line *line, uint64_t time)
{
	uint64_t ns = line->from.ns + scale(time - line->from.ticks, line->slope);

	return OP_MIN(ns, OP_CALLS_MAX_TIME);
}

static struct op_tick_line line_after(const struct op_ticks *ticks, size_t index)
{
	bool is_last = index == ticks->len - 1;

	return (struct op_tick_line){ ticks->at[index],
				      is_last ? UINT64_MAX : ticks->at[index + 1].ticks,
				      slope_after(&ticks->at[index - is_last]) };
}

uint64_t op_ticks_convert(const struct op_ticks *ticks, struct op_tick_line *line, uint64_t time)
{
	const struct op_moment *first = ticks->at;

	if (time >= line->from.ticks && time < line->until)
		return op_tick_line_at(line, time);
	if (ticks->len >= 2 && time < first->ticks) {
		uint64_t back = scale(first->ticks - time, slope_after(first));

		return first->ns - OP_MIN(back, first->ns);
	}
	if (ticks->len >= 2)
		*line = line_after(ticks, op_count_up_to(ticks, time) - 1);
	else
		*line = (struct op_tick_line){ .until = UINT64_MAX,
					       .slope = UINT64_C(1) << OP_SLOPE_BITS };
	return op_tick_line_at(line, time);
}
