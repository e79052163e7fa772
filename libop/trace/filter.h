// SPDX-License-Identifier: GPL-2.0-or-later
/* Selects events by trace-cmd's filters: "SYSTEM/EVENT,...: CONDITION". */
#pragma once

#include "libop/trace/condition.h"

/* Set `file`, and zero the rest. It then passes everything. */
struct op_trace_filter {
	struct op_trace_file *file;
	OP_VEC(struct op_condition) conditions;
	struct op_trace_rules *rules; /* for each type */
	bool *passed_last;	      /* for each stream */
	bool selects;
};

int op_trace_filter_add(struct op_trace_filter *filter, const char *text, bool excludes,
			struct op_error *error);
/*
 * An event passes if it meets no filter that excludes, and one of the others if there are any.
 * A stack goes with the event before it, so ask about each event of a CPU in turn.
 */
bool op_trace_filter_passes(struct op_trace_filter *filter, const struct op_trace_record *record);
void op_trace_filter_free(struct op_trace_filter *filter);
