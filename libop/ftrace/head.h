// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of a trace.dat of version 6 that comes before the pages; see trace-cmd.dat.v6(5). */
#pragma once

#include "libop/base/map.h"
#include "libop/ftrace/session.h"

/* Appends it up to the names of tasks: the formats of the enabled events, and kallsyms. */
int op_trace_head_begin(struct op_buf *head, const struct op_ftrace_session *session,
			const struct op_map *names, struct op_error *error);
/* Appends the rest, for each CPU's pages of that size, and pads it to where those begin. */
int op_trace_head_end(struct op_buf *head, const struct op_ftrace_session *session,
		      const uint64_t *sizes, struct op_error *error);
