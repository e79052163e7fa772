// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One use of ftrace, from the first change to tracefs until the last is undone. It has an instance
 * of its own if the kernel offers the tracer there, and else the top level if that is free.
 */
#pragma once

#include "libop/ftrace/journal.h"
#include "libop/ftrace/plan.h"

struct op_ftrace_session {
	struct tracefs_instance *instance; /* NULL for the top level */
	unsigned cpus;			   /* one more than the highest number */
	size_t page_size;		   /* of the buffers */
	int folder;
	struct op_journal journal;
};

#define OP_FTRACE_NO_SESSION ((struct op_ftrace_session){ .folder = -1, .journal.fd = -1 })

/*
 * Sets up a resolved plan, with tracing off. End the session even after a failure.
 * There is one `lasting` session at most, which is meant to outlive us. It replaces the last.
 */
int op_ftrace_begin(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
		    bool lasting, struct op_error *error);
/* Takes up the lasting session. Fails with ENOENT if there is none. */
int op_ftrace_resume(struct op_ftrace_session *session, struct op_error *error);
/*
 * Leaves out the threads that we have now, or else the writing of events would make more of them.
 * It does nothing before Linux 5.7, or if the plan has chosen its tasks.
 */
int op_ftrace_ignore_us(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
			struct op_error *error);
int op_ftrace_switch(struct op_ftrace_session *session, bool on, struct op_error *error);
/* Restores tracefs, and frees the session. No file of its buffers may be open. */
int op_ftrace_end(struct op_ftrace_session *session, struct op_error *error);
/* Frees the session, and leaves tracefs as it is. */
void op_ftrace_leave(struct op_ftrace_session *session);

/* Ends the lasting session and those whose process has died. Counts them, and those that live. */
int op_ftrace_reset(unsigned *ended, unsigned *living, struct op_error *error);

/* For session.c: makes the plan's settings. */
int op_ftrace_configure(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
			struct op_error *error);
