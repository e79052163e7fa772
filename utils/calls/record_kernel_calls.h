// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a trace of function_graph into streams of the kernel's level. */
#pragma once

#include "libop/base/text.h"
#include "libop/calls/table.h"
#include "libop/trace/file.h"

/* Leaves out what matches a glob of `muted`, with its callees. Sets *lost to a count of events. */
int record_kernel_calls(struct op_trace_file *file, const struct op_list *muted,
			struct op_table_maker *maker, uint32_t *last_stream, uint64_t *lost,
			struct op_error *error);
