// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel can trace, and what to tell a user who asks for something else. */
#pragma once

#include "libop/ftrace/fs.h"

/* Each adds names. Those of events are "SYSTEM:NAME"; a function's may end in " [MODULE]". */
int op_ftrace_events(struct op_list *names, struct op_error *error);
int op_ftrace_functions(struct op_list *names, struct op_error *error);
int op_ftrace_tracers(struct tracefs_instance *instance, struct op_list *names,
		      struct op_error *error);
/* The clocks with which durations are right, as they count nanoseconds. */
int op_ftrace_clocks(struct op_list *names, struct op_error *error);
/* The options that a plan may set. */
int op_ftrace_options(struct op_list *names, struct op_error *error);

/* A pattern is "all", SYSTEM:NAME, or either of those two alone. Both may be globs. */
bool op_ftrace_event_matches(const char *pattern, const char *event);
/* Writes "events/SYSTEM/NAME/FILE", and returns `to`. */
const char *op_ftrace_event_file(const char *event, const char *file, char *to, size_t size);

/* These always fail, and say what there is. */
int op_ftrace_fail_event(const char *pattern, const struct op_list *events, struct op_error *error);
int op_ftrace_fail_function(const char *pattern, struct op_error *error);
/* For a filter that the kernel has just refused. */
int op_ftrace_fail_filter(struct tracefs_instance *instance, const char *event, const char *filter,
			  struct op_error *error);
