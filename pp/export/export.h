// SPDX-License-Identifier: GPL-2.0-or-later
/* The formats of opexport. Each reads profile->stacks, and its classes must be events. */
#pragma once

#include <stdio.h>

#include "pp/model/stacks.h"

struct pp_export {
	const struct pp_profile *profile;
	const struct op_list *notices; /* what a reader must know to judge it */
	FILE *out;		       /* whose errors the caller checks when it closes it */
	bool weights;		       /* in place of counts */
	bool inlines;		       /* they are frames */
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
