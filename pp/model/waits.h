// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A wait is stored as one row at its start, whose samples follow each other for as long as it
 * weighs. Whatever selects by time must take it apart.
 */
#pragma once

#include "libop/store/sample.h"

/* `binned` rows have no time of their own. */
static inline bool pp_is_wait(const struct op_sample *row, bool binned)
{
	return row->place.state != OP_STATE_RUNNING && row->count > 1 && row->time && !binned;
}

/* The time of one of its samples, counted from 0. */
uint64_t pp_wait_time(const struct op_sample *wait, uint64_t index);
/* Its samples from `first` on that come before `until`, but at least one. */
struct op_sample pp_wait_piece(const struct op_sample *wait, uint64_t first, uint64_t until);
