/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How old segments are, in a way that no setting of the clock can exaggerate. */
#pragma once

#include "libop/keep/inventory.h"

struct op_present {
	uint64_t boot; /* op_boot_key() */
	uint64_t monotonic, wall;
};

/*
 * Sorts the holdings by their seniority, with the greatest first. That is the time for which the
 * machine is known to have run since a segment's last sample. Its age is the same, unless it is of
 * an earlier boot and the wall clock says less. -1 without memory.
 */
int op_ages_judge(struct op_holdings *holdings, const struct op_present *now);
