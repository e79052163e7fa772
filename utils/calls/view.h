// SPDX-License-Identifier: GPL-2.0-or-later
/* What the verbs that read a trace share: options, the walk, caveats and the text of times. */
#pragma once

#include "libop/calls/walk.h"

enum {
	VIEW_FIRST_KEY = 512, /* for a verb's own long options */
	VIEW_TIME_WIDTH = 10,
	VIEW_MAX_INDENT = 1024, /* in levels; deeper ones are numbered */
};

struct view {
	struct op_calls_reader reader;
	struct op_call_filter filter;
	struct op_called_set functions;
	struct op_map tids;
	struct op_walk walk;
	struct op_list operands;
	char *directory;
	bool no_values, help;
	struct op_buf scratch;
};

/* For POPT_ARG_INCLUDE_TABLE: -d and --help; and those with the filters. */
extern const struct poptOption view_basic_options[], view_options[];

/* Takes the keys of those tables. */
int view_handle(struct view *view, int key, const char *value, struct op_error *error);
/* Parses the command line. Prints the help if view->help, and opens the trace if not. */
int view_open(struct view *view, const struct op_command_line *command, int argc, char **argv,
	      void *context, size_t max_operands, struct op_error *error);
int view_walk(struct view *view, op_call_event_fn *visit, void *context, struct op_error *error);
void view_free(struct view *view);

/* Appends the arguments of an entry, or the result of a return, in printable form. */
void view_put_values(struct view *view, const struct op_call_event *event, struct op_buf *out);

/* These return -1 without memory. `sums` adds what bears only on sums of times. */
int view_caveats(const struct view *view, bool sums, struct op_list *caveats);
int view_trace_caveats(const struct op_calls_reader *reader, struct op_list *caveats);
/* Flushes standard output, and prints the caveats on standard error. */
int view_finish(const struct view *view, bool sums, struct op_error *error);
/* "was killed by signal 6 (Aborted)" and the like. */
void view_put_ending(struct op_buf *out, const struct op_calls_process *process);

struct view_time {
	char text[24];
};

/* As "  1.106 ms". It has VIEW_TIME_WIDTH characters, or more from 1000 hours on. */
struct view_time view_time(uint64_t ns);
/* Writes that without a NUL, and returns its end. */
char *view_write_time(char *to, uint64_t ns);
