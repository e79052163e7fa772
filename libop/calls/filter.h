// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * -F, -N, -D and -t, which mean the same when a trace is recorded and when it is read.
 *
 * With -F, only the named functions and what they call are kept, and -D counts afresh from each.
 * -N drops a function and all that it calls, whatever -F says.
 */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/cli.h"
#include "libop/calls/pattern.h"

struct op_call_filter {
	struct op_patterns only, never;
	uint64_t depth;	   /* 0 for any */
	uint64_t min_time; /* in nanoseconds */
	struct op_buf typed;
};

/* For POPT_ARG_INCLUDE_TABLE. The keys are the four letters. */
extern const struct poptOption op_call_filter_options[];

bool op_call_filter_has_key(int key);
int op_call_filter_handle(struct op_call_filter *filter, int key, const char *value,
			  struct op_error *error);
void op_call_filter_free(struct op_call_filter *filter);
