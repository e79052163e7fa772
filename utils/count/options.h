// SPDX-License-Identifier: GPL-2.0-or-later
/* ocount's command line. */
#pragma once

#include "daemon/source/snapshot.h"
#include "libop/event/event.h"

enum count_scope {
	COUNT_COMMAND,
	COUNT_MACHINE,
	COUNT_CPUS,
	COUNT_PROCESSES,
	COUNT_THREADS
};

enum count_layout {
	COUNT_TABLE,
	COUNT_BRIEF,
	COUNT_JSON
};

struct count_options {
	enum count_scope scope;
	struct op_ids ids;	/* of processes or threads */
	struct op_cpus cpus;	/* those of -C, or else all that are online */
	struct op_list command; /* in any other scope, it only sets the duration */
	struct op_event_set events;
	bool separate_cpu, separate_thread, verbose;
	enum count_layout layout;
	char *output;
	uint64_t interval, interval_limit; /* nanoseconds, and a number; 0 for none */
	bool finished;			   /* by --help or the like */
};

static inline bool count_follows_tasks(const struct count_options *options)
{
	return options->scope != COUNT_MACHINE && options->scope != COUNT_CPUS;
}

int count_options_parse(struct count_options *options, int argc, char **argv,
			struct op_error *error);
void count_options_free(struct count_options *options);
