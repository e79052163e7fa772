// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a session's events go: to a trace.dat, or to a listener. */
#pragma once

#include "libop/ftrace/datafile.h"
#include "libop/ftrace/drain.h"
#include "libop/tracenet/client.h"
#include "utils/trace/record_options.h"

struct record_sink {
	const struct record_options *options;
	struct op_map names; /* of tasks */
	struct op_trace_datafile file;
	struct op_trace_client *client;
	struct op_drain *drain;
	struct op_ftrace_counts before, after;
};

/* A listener gets `names` now, and no later ones. Free the sink even after a failure. */
int record_sink_open(struct record_sink *sink, const struct record_options *options,
		     const struct op_ftrace_session *session, struct op_error *error);
/* Stops tracing and takes the last events. After this the session is not needed. */
int record_sink_collect(struct record_sink *sink, struct op_ftrace_session *session,
			struct op_error *error);
/* Completes the trace, and tells the user what it holds. */
int record_sink_commit(struct record_sink *sink, struct op_error *error);
/* Closes the session's buffers, which must be done before it ends. */
void record_sink_let_go(struct record_sink *sink);
void record_sink_free(struct record_sink *sink);
