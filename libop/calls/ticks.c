// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/ticks.h"

#include "libop/base/util.h"

typedef unsigned __int128 wide;

int op_ticks_add(struct op_ticks *ticks, struct op_moment moment)
{
	const struct op_moment *last = ticks->len ? &ticks->at[ticks->len - 1] : NULL;

	if (moment.ticks > OP_CALLS_MAX_TIME || moment.ns > OP_CALLS_MAX_TIME ||
	    (last && (moment.ticks <= last->ticks || moment.ns <= last->ns)))
		return 0;
	return op_vec_push(ticks, moment);
}

/* Rounded up, so that a time that is a whole number of nanoseconds comes out as that. */
static uint64_t slope_after(const struct op_moment *moment)
{
	uint64_t run = moment[1].ticks - moment->ticks;
	wide slope = (((wide)(moment[1].ns - moment->ns) << OP_SLOPE_BITS) + run - 1) / run;

	return (uint64_t)OP_MIN(slope, UINT64_MAX);
}

static uint64_t before_first(const struct op_moment *first, uint64_t time)
{
	wide back = (wide)(first->ticks - time) * slope_after(first) >> OP_SLOPE_BITS;

	return back < first->ns ? first->ns - (uint64_t)back : 0;
}

static struct op_tick_line line_after(const struct op_ticks *ticks, size_t index)
{
	bool is_last = index == ticks->len - 1;
	struct op_tick_line line = { ticks->at[index],
				     is_last ? UINT64_MAX : ticks->at[index + 1].ticks,
				     slope_after(&ticks->at[index - is_last]) };
	wide end = line.from.ticks +
		   ((wide)(OP_CALLS_MAX_TIME - line.from.ns) << OP_SLOPE_BITS) / line.slope;

	line.until = (uint64_t)OP_MIN(end, line.until);
	return line;
}

uint64_t op_ticks_convert(const struct op_ticks *ticks, struct op_tick_line *line, uint64_t time)
{
	if (time >= line->from.ticks && time < line->until)
		return op_tick_line_at(line, time);
	if (ticks->len < 2)
		*line = (struct op_tick_line){ .until = OP_CALLS_MAX_TIME,
					       .slope = UINT64_C(1) << OP_SLOPE_BITS };
	else if (time < ticks->at->ticks)
		return before_first(ticks->at, time);
	else
		*line = line_after(ticks, op_count_up_to(ticks, time) - 1);
	return time < line->until ? op_tick_line_at(line, time) : OP_CALLS_MAX_TIME;
}
