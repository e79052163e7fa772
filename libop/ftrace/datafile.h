// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes a trace.dat. Each CPU's pages gather in a nameless file beside it, and the trace gets its
 * name only once it is whole. Only its owner may read it, as it tells where the kernel lies.
 */
#pragma once

#include "libop/base/map.h"
#include "libop/ftrace/session.h"

struct op_trace_datafile {
	const char *path;  /* borrowed */
	OP_VEC(int) parts; /* for the pages of each CPU */
	struct op_buf head;
	uint64_t size;
};

/* Free the file even after a failure. */
int op_trace_datafile_open(struct op_trace_datafile *file, const char *path, unsigned cpus,
			   struct op_error *error);
/* After the last page: takes all that it needs from tracefs, so that the session can end. */
int op_trace_datafile_describe(struct op_trace_datafile *file,
			       const struct op_ftrace_session *session, const struct op_map *names,
			       struct op_error *error);
int op_trace_datafile_commit(struct op_trace_datafile *file, struct op_error *error);
/* In place of that: returns a descriptor of the whole trace, which never gets a name; or -1. */
int op_trace_datafile_join(struct op_trace_datafile *file, struct op_error *error);
void op_trace_datafile_free(struct op_trace_datafile *file);
