// SPDX-License-Identifier: GPL-2.0-or-later
/* Charges samples to the addresses on their stacks, for annotation. All return -1 without memory.
 */
#pragma once

#include "pp/model/rows.h"

/* Comes first, and charges profile->all. */
int pp_inclusive_begin(struct pp_profile *profile);
/*
 * Sets *cells to a new array with the samples that have any of the entries' addresses on their
 * stack, each once. Leaves it alone if the profile has no stacks.
 */
int pp_inclusive_sum(const struct pp_profile *profile, const struct pp_entry *const *entries,
		     size_t count, struct pp_tally **cells);
/* Does that for the `inclusive` of each row. */
int pp_rows_charge(const struct pp_profile *profile, struct pp_rows *rows);
