// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints the events whose format only lists their fields, which most do. libtraceevent goes through
 * printf() for each piece, and prints a signed field that is narrower than its conversion unsigned.
 */
#pragma once

#include "libop/trace/record.h"

struct tep_event;

struct op_plan_step {
	size_t text_end; /* of what comes before it */
	struct op_trace_field field;
	char conversion; /* as for printf(); 'f' is a function's name and 'F' has the offset too */
	char fill;
	uint8_t bits, width;
};

/* A zeroed one is empty. */
struct op_plan {
	struct op_buf text;
	OP_VEC(struct op_plan_step) steps;
};

/* False if the format needs more than a plan can do. */
bool op_plan_make(struct op_plan *plan, const struct op_trace_type *type,
		  const struct tep_event *event, unsigned long_size);
void op_plan_print(const struct op_plan *plan, const struct op_trace_record *record,
		   struct op_trace_names *names, struct op_buf *out);
void op_plan_free(struct op_plan *plan);
