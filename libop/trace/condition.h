// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A filter's condition, such as `ret < 0 && COMM == "cat"`, in postfix order.
 *
 * libtraceevent's filters give wrong answers in silence: they compare without signs, take a
 * misspelt field for false, and read && and || from left to right.
 */
#pragma once

#include <regex.h>

#include "libop/trace/record.h"

enum {
	OP_MAX_TERMS = 256
};

enum op_term_kind {
	OP_TERM_NUMBER,
	OP_TERM_TEXT,
	OP_TERM_FIELD,
	OP_TERM_TASK_NAME,
	OP_TERM_CPU,
	OP_TERM_NOT,
	OP_TERM_NEGATE,
	/* The rest take two operands. */
	OP_TERM_OR,
	OP_TERM_AND,
	OP_TERM_EQUAL,
	OP_TERM_UNEQUAL,
	OP_TERM_MATCH,
	OP_TERM_MISMATCH,
	OP_TERM_GLOB,
	OP_TERM_LESS,
	OP_TERM_AT_MOST,
	OP_TERM_GREATER,
	OP_TERM_AT_LEAST,
	OP_TERM_BIT_OR,
	OP_TERM_BIT_XOR,
	OP_TERM_BIT_AND,
	OP_TERM_SHIFT_LEFT,
	OP_TERM_SHIFT_RIGHT,
	OP_TERM_ADD,
	OP_TERM_SUBTRACT,
	OP_TERM_MULTIPLY,
	OP_TERM_DIVIDE,
	OP_TERM_REMAINDER,
};

struct op_term {
	enum op_term_kind kind;
	uint64_t number;
	char *text;	  /* or a field's name */
	regex_t *pattern; /* of a match */
};

/* A zeroed one is always true. */
struct op_condition {
	struct op_term *at;
	size_t len, cap;
};

/* Free it after a failure too. */
int op_condition_parse(struct op_condition *condition, const char *text, struct op_error *error);
void op_condition_free(struct op_condition *condition);

/* `fields` has, for each term that names a field, that of the event, or NULL if it has none. */
int op_condition_check(const struct op_condition *condition,
		       const struct op_trace_field *const *fields, unsigned long_size,
		       struct op_error *error);
/* It must have passed the check. A comparison with a missing field is false. */
bool op_condition_holds(const struct op_condition *condition,
			const struct op_trace_field *const *fields,
			const struct op_trace_record *record, struct op_trace_names *names);
