// SPDX-License-Identifier: GPL-2.0-or-later
/* -k: function_graph follows the program's tasks, and its calls join the trace at the end. */
#pragma once

#include "libopcalls/abi.h"
#include "utils/calls/record_options.h"

struct record_kernel;

/* Traces a process that is still held back, and its descendants. Free it after a failure too. */
int record_kernel_start(struct record_kernel **started, const struct record_options *options,
			pid_t pid, const char *dir, struct op_error *error);
/* Restores tracefs, and writes the kernel's calls. If they are missing, the trace says why. */
int record_kernel_finish(struct record_kernel *kernel, struct op_table_maker *maker,
			 struct opc_arena *arena, struct op_error *error);
/* Restores tracefs, unless that has been done. */
void record_kernel_free(struct record_kernel *kernel);
