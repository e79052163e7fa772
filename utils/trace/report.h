// SPDX-License-Identifier: GPL-2.0-or-later
/* What the parts of `optrace report` share: the options, and one walk through the selection. */
#pragma once

#include "libop/base/machine.h"
#include "libop/trace/calls.h"
#include "libop/trace/filter.h"

enum report_format {
	REPORT_TEXT,
	REPORT_HTML,
	REPORT_TRACE_JSON,
};

struct report {
	enum report_format format;
	bool full_times, no_plugins;
	uint64_t depth;	   /* how many levels of calls to show; 0 for all */
	uint64_t min_time; /* in nanoseconds */
	bool hidden_cpus[OP_MAX_CPUS];
	struct op_trace_file file;
	struct op_trace_filter filter;

	/* What the latest walk has found. Losses are counted on all CPUs. */
	uint64_t events, shown, graph_events;
	uint64_t gaps, lost;
	bool lost_more; /* than that number */
	uint64_t unfinished, untimed;
};

struct report_view {
	/* Sees each record before its call is paired. A gap is shown if its CPU is. */
	int (*record)(void *context, struct op_calls *calls, const struct op_trace_record *record,
		      bool shown, struct op_error *error);
	struct op_call_observer calls; /* its context serves both */
};

int report_walk(struct report *report, const struct report_view *view, struct op_error *error);
/* Gives `tell` each thing that a reader must know to judge what the walk found. */
void report_caveats(const struct report *report, void (*tell)(void *context, const char *text),
		    void *context);

static inline bool report_shows_depth(const struct report *report, const struct op_call *call)
{
	return !report->depth || call->depth < report->depth;
}

static inline bool report_is_call(const struct op_trace_record *record)
{
	return record->type &&
	       (record->type->role == OP_ROLE_ENTRY || record->type->role == OP_ROLE_EXIT);
}

int report_text(struct report *report, FILE *out, struct op_error *error);
int report_summary(struct report *report, FILE *out, struct op_error *error);
int report_timeline(struct report *report, FILE *out, struct op_error *error);
