// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/filter.h"

#include "libop/calls/format.h"

const struct poptOption op_call_filter_options[] = {
	{ "filter", 'F', POPT_ARG_STRING, NULL, 'F', "only this function and what it calls",
	  "FUNC" },
	{ "notrace", 'N', POPT_ARG_STRING, NULL, 'N', "not this function, nor what it calls",
	  "FUNC" },
	{ "depth", 'D', POPT_ARG_STRING, NULL, 'D', "only so many levels of calls", "N" },
	{ "time-filter", 't', POPT_ARG_STRING, NULL, 't', "no calls that are shorter, as in 50us",
	  "TIME" },
	POPT_TABLEEND
};

bool op_call_filter_has_key(int key)
{
	return key == 'F' || key == 'N' || key == 'D' || key == 't';
}

int op_call_filter_handle(struct op_call_filter *filter, int key, const char *value,
			  struct op_error *error)
{
	op_buf_printf(&filter->typed, "%s-%c %s", filter->typed.len ? " " : "", key, value);
	switch (key) {
	case 'F':
		return op_patterns_add(&filter->only, "-F", value, error);
	case 'N':
		return op_patterns_add(&filter->never, "-N", value, error);
	case 'D':
		return op_cli_number("-D", value, 1, OP_CALLS_MAX_DEPTH, &filter->depth, error);
	default:
		return op_cli_time("-t", value, &filter->min_time, error);
	}
}

void op_call_filter_free(struct op_call_filter *filter)
{
	op_patterns_free(&filter->only);
	op_patterns_free(&filter->never);
	op_buf_free(&filter->typed);
}
