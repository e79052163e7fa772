// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a trace of function_graph into streams of the kernel's level. */
#pragma once

#include "libop/trace/file.h"
#include "utils/calls/record_options.h"

/* The event that has OPC_WORK_BEGINS or OPC_WORK_ENDS in its field "how". */
#define RECORD_KERNEL_MARK "sys_enter_rt_sigprocmask"

/* Sets *lost to the number of events that the file lacks. */
int record_kernel_calls(struct op_trace_file *file, const struct record_kernel_globs *globs,
			struct op_table_maker *maker, uint32_t *last_stream, uint64_t *lost,
			struct op_error *error);
