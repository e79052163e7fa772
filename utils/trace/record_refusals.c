// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/trace/record_refusals.h"

#define ANY_FORM (POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL | POPT_ARGFLAG_DOC_HIDDEN)

/* The advice takes the place of the description. */
#define REFUSED(name, letter, index, advice)                                                       \
	{                                                                                          \
		name, letter, ANY_FORM, NULL, RECORD_FIRST_REFUSAL + (index), advice, NULL         \
	}

const struct poptOption record_refused_options[] = {
	REFUSED(NULL, 'k', 0,
		"optrace always restores tracefs; \"optrace start\" leaves a trace there"),
	REFUSED(NULL, 'B', 1, "each trace has an instance of its own, so run one optrace for each"),
	REFUSED(NULL, 'D', 2, "it would switch off the tracing of functions for all users"),
	REFUSED(NULL, 'm', 3,
		"\"optrace start -b KIB\" and \"optrace extract\" keep the latest events"),
	REFUSED(NULL, 'R', 4, "there are no triggers; -T records a stack with each event"),
	REFUSED(NULL, 'r', 5, "the readers run at niceness -10; -b gives them more time"),
	REFUSED(NULL, 'V', 6, "-N sends over IP, and there is no vsock"),
	REFUSED("func-stack", 0, 7,
		"-g shows what a function calls, and -T gives the stacks of events"),
	REFUSED("module", 0, 8, "write -l ':mod:MODULE'"),
	REFUSED("date", 0, 9, "-C tai counts from 1970, with leap seconds"),
	REFUSED("user", 0, 10, "run the command under setpriv or runuser"),
	REFUSED("profile", 0, 11, "use -p function_graph, and \"optrace report --summary\""),
	REFUSED("cmdlines-size", 0, 12, "the names of tasks are collected during the recording"),
	REFUSED("temp", 0, 13, "the pages wait in the directory of -o"),
	REFUSED("file-version", 0, 14,
		"the file has version 6; \"trace-cmd convert\" makes others"),
	REFUSED("compression", 0, 15, "the file is not packed; \"trace-cmd convert\" does that"),
	POPT_TABLEEND
};

int record_refuse(int key, struct op_error *error)
{
	const struct poptOption *option = &record_refused_options[key - RECORD_FIRST_REFUSAL];
	const char letter[] = { option->shortName, '\0' };

	return op_fail(error, EINVAL, "optrace does not have trace-cmd's %s%s: %s",
		       option->longName ? "--" : "-", option->longName ?: letter, option->descrip);
}
