// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Rules for code that no FDE covers. Toolchains leave a few small routines so, and every process
 * runs them: these are known by their instructions. Other such code is walked by frame pointers if
 * it shows signs of keeping them.
 */
#pragma once

#include "libop/unwind/layout.h"
#include "libop/unwind/table.h"

struct op_gaps {
	struct op_draft *draft;
	const struct op_layout *layout;
	uint64_t bytes_read;
};

/* Adds the rows of the file's offsets [start, end). False if the draft has failed. */
bool op_gaps_fill(struct op_gaps *gaps, uint64_t start, uint64_t end);
