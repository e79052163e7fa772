// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/waits.h"

static uint64_t weight_before(const struct op_sample *wait, uint64_t index)
{
	return (uint64_t)((unsigned __int128)wait->weight * index / wait->count);
}

uint64_t pp_wait_time(const struct op_sample *wait, uint64_t index)
{
	return op_add_saturated(wait->time, weight_before(wait, index));
}

struct op_sample pp_wait_piece(const struct op_sample *wait, uint64_t first, uint64_t until)
{
	uint64_t length = until - OP_MIN(until, wait->time), end = wait->count;

	if (until < UINT64_MAX && length < wait->weight)
		end = (uint64_t)(((unsigned __int128)length * wait->count + wait->weight - 1) /
				 wait->weight);
	end = OP_MAX(end, first + 1);
	return (struct op_sample){ wait->place, pp_wait_time(wait, first), end - first,
				   weight_before(wait, end) - weight_before(wait, first) };
}
