// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds what the runtime captures and how the reader prints it, which must agree. */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/pool.h"
#include "libop/values/capture.h"
#include "libop/values/shape.h"

enum {
	OP_INTEGER_REGISTERS = 6,
	OP_VECTOR_REGISTERS = 8,
	OP_X87_SIZE = 10,
};

struct op_scalar {
	enum op_capture_kind kind;
	enum op_style style;
	uint8_t size;
	uint32_t names; /* a shape, or 0 */
};

struct op_place {
	enum op_capture_place in;
	uint32_t index;
};

/* The arguments of a function, or its result. A zeroed one is empty. */
struct op_value_list {
	struct op_buf items;
	uint32_t item_count, capture_count;
	struct op_capture captures[OP_MAX_CAPTURES];
	bool is_cut;
};

/* Comes before each argument. Once one has too many parts to fit, the list ends in "...". */
bool op_value_list_has_room(struct op_value_list *list, unsigned parts);
/* The value begins `skip` bytes into a register. One of 16 bytes takes two integer registers. */
void op_value_list_add(struct op_value_list *list, struct op_scalar scalar, struct op_place place,
		       unsigned skip);
void op_value_list_add_constant(struct op_value_list *list, struct op_scalar scalar,
				uint64_t value);
/* Punctuation; or, with OP_STYLE_PLAIN, a value that cannot be found. */
void op_value_list_mark(struct op_value_list *list, enum op_style style);
void op_value_list_free(struct op_value_list *list);

/* Appends to a shape of names, which may be empty. Without a mask, the whole value must match. */
void op_names_add(struct op_buf *names, uint64_t value, uint64_t mask, const char *name);

/* These return the ID of the shape, or 0 without memory. */
uint32_t op_shape_of_names(struct op_pool *shapes, const struct op_buf *names);
uint32_t op_shape_of_lists(struct op_pool *shapes, const struct op_value_list *arguments,
			   const struct op_value_list *result);
