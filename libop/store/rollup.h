// SPDX-License-Identifier: GPL-2.0-or-later
/* Replaces a segment with a smaller one that holds the same samples in wider bins. */
#pragma once

#include <stdint.h>

#include "libop/base/error.h"

/* The file of a roll-up in progress begins with this. */
#define OP_ROLLUP_PREFIX ".rollup."

/*
 * Sums the slices whose middles lie in the same multiple of `width`. Samples with times of their
 * own keep them. The new file takes the name in one step, once it is on the disk, so the caller
 * must only see to it that nobody deletes the segment meanwhile.
 *
 * Returns 1 if it was replaced, and 0 if it is to stay as it is: it is growing or damaged, has
 * parts that this release does not know, or would not shrink. After -1 it is unchanged. One that
 * was cut short gets an end that says so.
 */
int op_segment_roll_up(int session, const char *name, uint64_t width, struct op_error *error);
