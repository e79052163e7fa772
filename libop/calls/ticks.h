// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the ticks of a call trace into nanoseconds. */
#pragma once

#include <stdint.h>

#include "libop/base/vec.h"

/* No time is later, in either unit, so that the sum of two cannot overflow. */
#define OP_CALLS_MAX_TIME (UINT64_C(1) << 62)
#define OP_SLOPE_BITS 44

struct op_moment {
	uint64_t ticks, ns;
};

struct op_ticks {
	struct op_moment *at;
	size_t len, cap;
};

/* Holds from `from.ticks` to just before `until`. A zeroed one holds nowhere. */
struct op_tick_line {
	struct op_moment from;
	uint64_t until;
	uint64_t slope; /* with OP_SLOPE_BITS after the point */
};

/* Ignores a moment that does not ascend. -1 without memory. */
int op_ticks_add(struct op_ticks *ticks, struct op_moment moment);
/* `line` is the caller's cache. It holds for `time` afterwards, if any line does. */
uint64_t op_ticks_convert(const struct op_ticks *ticks, struct op_tick_line *line, uint64_t time);

uint64_t op_tick_line_at(const struct op_tick_line *line, uint64_t time);
