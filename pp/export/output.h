// SPDX-License-Identifier: GPL-2.0-or-later
/* A file that takes the place of an existing one only once it has been written whole. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "libop/base/error.h"

struct pp_output {
	FILE *out;
	const char *name;
	char target[PATH_MAX];	       /* without links */
	char temporary[PATH_MAX + 32]; /* empty for a device, pipe or the like */
};

int pp_output_open(struct pp_output *output, const char *name, struct op_error *error);
/* Closes it, and keeps it if `result` is 0. Returns the result after that. */
int pp_output_close(struct pp_output *output, int result, struct op_error *error);
