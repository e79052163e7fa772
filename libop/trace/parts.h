// SPDX-License-Identifier: GPL-2.0-or-later
/* The copies of tracefs' files in a trace.dat. Version 6 has them in a row, and 7 in sections. */
#pragma once

#include "libop/trace/file.h"

/* In version 7, a section has the number of the option that points to it. */
enum op_trace_option {
	OP_OPTION_DONE = 0,
	OP_OPTION_DATE = 1,
	OP_OPTION_CPU_STATISTICS = 2,
	OP_OPTION_BUFFER = 3,
	OP_OPTION_CLOCK = 4,
	OP_OPTION_OFFSET = 7,
	OP_OPTION_CPU_COUNT = 8,
	OP_OPTION_TIME_SHIFT = 12,
	OP_OPTION_TSC_TO_NANOSECONDS = 14,
	OP_OPTION_HEADERS = 16,
	OP_OPTION_FTRACE_FORMATS = 17,
	OP_OPTION_FORMATS = 18,
	OP_OPTION_SYMBOLS = 19,
	OP_OPTION_PRINTK = 20,
	OP_OPTION_TASKS = 21,
	OP_OPTION_TEXT_BUFFER = 22,
};

/* Takes one from OP_OPTION_HEADERS to OP_OPTION_TASKS. It fails only without memory. */
int op_trace_read_part(struct op_trace_file *file, enum op_trace_option part,
		       struct op_cursor *from);
const char *op_trace_part_name(enum op_trace_option part);

/* Bytes that follow their count, which has that size. */
struct op_cursor op_trace_counted(const struct op_trace_file *file, struct op_cursor *from,
				  size_t size);
/* A copy in `room`, as a C string. */
const char *op_trace_as_text(struct op_buf *room, struct op_cursor bytes);
