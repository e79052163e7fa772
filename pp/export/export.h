// SPDX-License-Identifier: GPL-2.0-or-later
/* The formats of opexport. Each reads profile->stacks, and its classes must be events. */
#pragma once

#include <stdio.h>

#include "pp/model/stacks.h"

struct pp_source_search;

/* What a served profile states even without samples, so that all of a series fit together. */
struct pp_coverage {
	uint64_t from, to;
	const struct op_event *events[PP_MAX_CLASSES]; /* at least one */
	size_t event_count;
};

struct pp_export {
	const struct pp_profile *profile;
	const struct op_list *notices; /* what a reader must know to judge it */
	FILE *out;		       /* whose errors the caller checks when it closes it */
	bool weights;		       /* in place of counts */
	bool inlines;		       /* they are frames */
	const struct pp_profile *old;  /* to compare it with, or NULL */
	double drift;		       /* as in struct pp_gate */

	const struct pp_request *request;
	const struct op_list *terms;		/* of the specification */
	const struct pp_source_search *sources; /* NULL to leave code out */
	const struct pp_coverage
		*coverage; /* for pprof, whose profile may then be zeroed; or NULL */
};

/* None writes anything before it refuses a profile. */

/* One line for each stack, as flamegraph.pl reads them. */
int pp_export_folded(const struct pp_export *export, struct op_error *error);
/* One record for each sample, as perf script writes them. Needs traces.moments. */
int pp_export_script(const struct pp_export *export, struct op_error *error);
/* pprof's profile.proto, packed with gzip. */
int pp_export_pprof(const struct pp_export *export, struct op_error *error);
/* Costs by instruction and by call, as callgrind_annotate and KCachegrind read them. */
int pp_export_callgrind(const struct pp_export *export, struct op_error *error);
/* A flame graph that stands alone; with export->old, it is coloured by change. */
int pp_export_svg(const struct pp_export *export, struct op_error *error);
/* One page with a viewer. Needs traces.moments; inlined functions must not be symbols. */
int pp_export_html(const struct pp_export *export, struct op_error *error);
/* Chrome's trace events, as Perfetto and speedscope read them. Needs traces.moments. */
int pp_export_trace_json(const struct pp_export *export, struct op_error *error);

/* Refuses a profile of several events. `subject` begins the message, as "a trace holds" does. */
int pp_export_one_event(const struct pp_profile *profile, const char *subject,
			struct op_error *error);
