// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of "opcalls record" and "opcalls live". */
#pragma once

#include "libop/calls_writer/table.h"

/* The globs of -F, -N, -P and -U that end in "@kernel". */
struct record_kernel_globs {
	struct op_list roots, muted, only, never;
};

struct record_options {
	struct op_table_rules rules;
	struct op_list command; /* a NULL follows its last word */
	char *dir;		/* or NULL */
	uint64_t ring;
	uint64_t kernel_depth;	/* 0 without -k */
	uint64_t kernel_buffer; /* bytes for each CPU, or 0 */
	struct record_kernel_globs kernel_globs;
	bool no_events, estimates, avoids_tsc;
	bool finished; /* the help has been printed */

	/* For live. */
	struct op_list for_replay;
	bool reports, is_temporary;
};

/* Free them after a failure too. */
int record_options_parse(struct record_options *options, bool is_live, int argc, char **argv,
			 struct op_error *error);
void record_options_free(struct record_options *options);
