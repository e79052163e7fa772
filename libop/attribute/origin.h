// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for /proc and the running kernel when records come from a file. Their PIDs, paths and
 * addresses belong to another time, and perhaps to another machine.
 */
#pragma once

#include "libop/attribute/space.h"

/* Where the samples of an import go that lie in no mapping. */
#define OP_UNKNOWN_IMAGE "[unknown]"

struct op_origin {
	void *context;
	/* The identity that was recorded for a file or the vDSO; NULL if there is none. */
	const char *(*identity)(void *context, const struct op_region *region);
	/* Opens the very build that was mapped; -1 if it is not at hand. */
	int (*open)(void *context, const struct op_region *region);
	/* Sets the frame's image and offset, unless no code is known there. -1 without memory. */
	int (*locate_in_kernel)(void *context, struct op_catalog *catalog, uint64_t address,
				struct op_stack *frame);
	uint64_t edition; /* it rises whenever an identity becomes known */
};
