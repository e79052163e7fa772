// SPDX-License-Identifier: GPL-2.0-or-later
/* The FROM-TO of a time: term. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libop/base/error.h"
#include "libop/store/summary.h"

enum pp_instant_kind {
	PP_INSTANT_OPEN,
	PP_INSTANT_OFFSET, /* from the start of the session */
	PP_INSTANT_OF_DAY, /* from local midnight, by the clock on the wall */
	PP_INSTANT_ABSOLUTE,
};

struct pp_instant {
	enum pp_instant_kind kind;
	uint64_t nanoseconds;
	uint64_t earlier; /* for a date: the same, or the first if the clock shows it twice */
	bool utc;
};

struct pp_period {
	struct pp_instant from, to;
};

int pp_period_parse(struct pp_period *period, const char *text, struct op_error *error);
/*
 * What it stands for in a session that began at `start`. Of several such spans, it is the last that
 * has begun by `end`. It is empty if it would end before it begins.
 */
struct op_span pp_period_span(const struct pp_period *period, uint64_t start, uint64_t end);
