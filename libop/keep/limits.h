/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of the current session is kept, as users write it. */
#pragma once

#include <stdint.h>

#include "libop/base/buf.h"

/* 0 is no limit. */
struct op_limits {
	uint64_t age; /* in nanoseconds */
	uint64_t size;
};

/* Read 7d or 1G, and "", 0 or none as no limit. Errors call the value `label`. */
int op_limits_parse_age(const char *label, const char *text, uint64_t *age, struct op_error *error);
int op_limits_parse_size(const char *label, const char *text, uint64_t *size,
			 struct op_error *error);
/* Append the value in the largest unit that is exact; nothing for no limit. */
void op_limits_format_age(uint64_t age, struct op_buf *out);
void op_limits_format_size(uint64_t size, struct op_buf *out);
