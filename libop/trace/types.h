// SPDX-License-Identifier: GPL-2.0-or-later
/* The kinds of events in a trace and their fields, from the texts of tracefs' format files. */
#pragma once

#include <stdbool.h>

#include "libop/base/map.h"
#include "libop/base/pool.h"

enum op_trace_place {
	OP_FIELD_NUMBER,
	OP_FIELD_ARRAY,	   /* with the size 0, it reaches to the record's end */
	OP_FIELD_DYNAMIC,  /* it holds a length, and an offset from the record's start */
	OP_FIELD_RELATIVE, /* the same, from its own end */
};

struct op_trace_field {
	const char *name;
	uint32_t offset, size;
	enum op_trace_place place;
	bool is_signed, is_text;
};

/* Events that mean more than their text. A type has a role only if it has the fields for it. */
enum op_trace_role {
	OP_ROLE_NONE,
	OP_ROLE_ENTRY,
	OP_ROLE_EXIT,
	OP_ROLE_SWITCH,
	OP_ROLE_WAKEUP,
	OP_ROLE_STACK,
};

/* Indices of `known`: for entries and exits, then for switches. A wakeup has the first two. */
enum {
	OP_CALL_FUNCTION = 0,
	OP_CALL_DEPTH,
	OP_CALL_START,
	OP_CALL_END,
	OP_NEXT_NAME = 0,
	OP_NEXT_TASK,
	OP_NEXT_PRIORITY,
	OP_PREVIOUS_NAME,
	OP_PREVIOUS_TASK,
	OP_PREVIOUS_PRIORITY,
	OP_PREVIOUS_STATE,
	OP_KNOWN_FIELDS,
};

struct op_trace_type {
	const char *system, *name, *format;
	uint32_t id, index;
	uint32_t least_size; /* that of a record which holds all the numbers */
	bool has_dynamic_fields;
	enum op_trace_role role;
	const struct op_trace_field *known[OP_KNOWN_FIELDS];
	OP_VEC(struct op_trace_field) fields;
};

/* A zeroed one is empty. */
struct op_trace_types {
	OP_VEC(struct op_trace_type *) all;
	struct op_map by_id;
	struct op_pool texts;
};

/* Passes over a format that makes no sense or repeats an ID. Returns -1 without memory. */
int op_trace_types_add(struct op_trace_types *types, const char *system, const char *format);
void op_trace_types_free(struct op_trace_types *types);

/* NULL if it has none of that name. */
const struct op_trace_field *op_trace_field(const struct op_trace_type *type, const char *name);
