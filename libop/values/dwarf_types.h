// SPDX-License-Identifier: GPL-2.0-or-later
/* How a value of a DWARF type is passed on x86-64, and which of its parts can be shown. */
#pragma once

#include "libop/values/dwarf_functions.h"

enum {
	OP_MAX_FIELDS = 6
};

enum op_passing {
	OP_PASSED_SOMEHOW, /* unknown, and so is the place of whatever follows */
	OP_PASSED_IN_REGISTERS,
	OP_PASSED_IN_MEMORY,
	OP_PASSED_AS_X87, /* in memory, but returned in st0 */
	OP_PASSED_BY_REFERENCE,
};

enum op_eightbyte {
	OP_EIGHTBYTE_NONE,
	OP_EIGHTBYTE_VECTOR,
	OP_EIGHTBYTE_INTEGER,
};

enum op_type_form {
	OP_FORM_OPAQUE,
	OP_FORM_SCALAR, /* the one field */
	OP_FORM_FIELDS,
	OP_FORM_STD_STRING,
	OP_FORM_TEXT,  /* a pointer and a length, in either order */
	OP_FORM_SLICE, /* the same, or Rust's pointer with a table, but shown as fields */
};

struct op_field {
	struct op_scalar scalar;
	uint32_t offset;
};

struct op_type {
	enum op_passing passing;
	enum op_type_form form;
	enum op_eightbyte eightbytes[2];
	uint64_t size, alignment;
	unsigned field_count;
	struct op_field fields[OP_MAX_FIELDS];
};

/* A cache for one binary. It starts zeroed but for the two pointers. */
struct op_dwarf_types {
	struct op_pool *shapes;
	const struct op_dwarf_functions *functions;
	struct op_map known, enums; /* by an entry's `addr` */
	OP_VEC(struct op_type) types;
	bool failed; /* for lack of memory */
};

/* The type of a parameter, or of a function's result. False for void. */
bool op_dwarf_type_of(struct op_dwarf_types *types, const struct op_dwarf_unit *unit,
		      Dwarf_Die *owner, struct op_type *type);
void op_dwarf_types_free(struct op_dwarf_types *types);
