// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns captured values into text. Shapes and values are untrusted. */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/cursor.h"

struct op_value_context {
	/* An empty cursor, and NULL, for an ID that has no definition. */
	struct op_cursor (*shape)(void *context, uint64_t id);
	const char *(*symbol)(void *context, uint64_t id);
	void *context;
};

/*
 * Appends the arguments, as `1, "text", &name`, or the result. `values` may be empty, as when a
 * shape has only values that could not be found. What is damaged becomes "?". Strings are escaped
 * as in C, but the caller must escape the whole for its medium, as names may hold anything.
 */
void op_values_print(const struct op_value_context *context, uint64_t shape, bool result,
		     struct op_cursor values, struct op_buf *out);
