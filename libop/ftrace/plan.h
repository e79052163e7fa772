// SPDX-License-Identifier: GPL-2.0-or-later
/* What to trace. A zeroed plan traces nothing, on every CPU and in every task. */
#pragma once

#include <sys/types.h>

#include "libop/base/machine.h"
#include "libop/base/text.h"

struct op_ftrace_choice {
	char *name;
	char *filter; /* or NULL */
	bool excluded;
};

struct op_ftrace_choices {
	struct op_ftrace_choice *at;
	size_t len, cap;
};

struct op_ftrace_plan {
	struct op_ftrace_choices events; /* patterns, until op_ftrace_plan_resolve() */
	bool skip_unknown;		 /* among those patterns */
	char *tracer, *clock;		 /* or NULL */
	struct op_list options;		 /* of the kernel, as NAME or noNAME */
	uint64_t depth;			 /* of graphs; 0 is any */
	/* Patterns of functions: the only ones to trace, those not to, and the roots of graphs. */
	struct op_list only, never, roots;
	/* More globs not to trace, which this kernel need not have. A NULL ends them; borrowed. */
	const char *const *needless;
	struct op_cpus cpus;
	OP_VEC(pid_t) tasks;
	bool children;
	uint64_t buffer_kb; /* for each CPU; 0 is the kernel's usual size */
};

/* An excluded pattern overrules all others. */
int op_ftrace_plan_event(struct op_ftrace_plan *plan, const char *pattern, bool excluded,
			 struct op_error *error);
/* Narrows the events of the last pattern, of which there must be one. */
int op_ftrace_plan_filter(struct op_ftrace_plan *plan, const char *filter, struct op_error *error);
/* Checks what can be checked without a change to tracefs, and spells out events and CPUs. */
int op_ftrace_plan_resolve(struct op_ftrace_plan *plan, struct op_error *error);
bool op_ftrace_plan_uses(const struct op_ftrace_plan *plan, const char *tracer);
bool op_ftrace_plan_has_functions(const struct op_ftrace_plan *plan);
/* The last value that the plan gives an option, "0" or "1", or else `usual`. */
const char *op_ftrace_plan_option(const struct op_ftrace_plan *plan, const char *name,
				  const char *usual);
/* Whether it changes settings of function_graph, which hold for every instance. */
bool op_ftrace_plan_narrows_graphs(const struct op_ftrace_plan *plan);
void op_ftrace_plan_free(struct op_ftrace_plan *plan);
