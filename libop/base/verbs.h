// SPDX-License-Identifier: GPL-2.0-or-later
/* The main of a command whose first argument says what to do. */
#pragma once

#include "libop/base/error.h"

/* argv[0] is the verb. On success it may set the exit status. */
typedef int op_verb_fn(int argc, char **argv, int *status, struct op_error *error);

struct op_verb {
	const char *name, *summary;
	op_verb_fn *run;
};

/*
 * The table ends with a NULL name. `otherwise`, unless it is NULL, takes a command line that has no
 * verb. Returns the exit status.
 */
int op_run_verb(const char *program, const struct op_verb *verbs, op_verb_fn *otherwise, int argc,
		char **argv);
