// SPDX-License-Identifier: GPL-2.0-or-later
/* The command lines of record, start, stop, extract and reset. */
#pragma once

#include "libop/ftrace/plan.h"

/* The groups of options that a verb takes. */
enum {
	RECORD_PLAN = 1, /* what to trace, and a command */
	RECORD_FILE = 2,
	RECORD_NETWORK = 4,
};

struct record_options {
	struct op_ftrace_plan plan;
	struct op_list command; /* a NULL follows its last word */
	bool only_command, excluding, quiet;
	char *output, *address;
	bool tcp;
	bool finished; /* the help has been printed */
};

int record_options_parse(struct record_options *options, unsigned groups, int argc, char **argv,
			 struct op_error *error);
void record_options_free(struct record_options *options);

static inline const char *record_output(const struct record_options *options)
{
	return options->output ?: "trace.dat";
}
