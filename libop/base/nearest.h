// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the names that a user may have meant. */
#pragma once

#include "libop/base/text.h"

struct op_nearest {
	const char *wanted;
	size_t distance;
	struct op_list names; /* the closest so far; the caller frees them */
};

struct op_nearest op_nearest_to(const char *wanted);
/* Keeps `name` if `compared`, which is that name or a part of it, is as close as any before. */
void op_nearest_consider(struct op_nearest *nearest, const char *name, const char *compared);
