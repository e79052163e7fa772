// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of "opcalls record" and "opcalls live". */
#pragma once

#include "libop/calls/table.h"

struct record_options {
	struct op_table_rules rules;
	struct op_list command; /* a NULL follows its last word */
	char *dir;		/* or NULL */
	uint64_t ring;
	uint64_t kernel_depth; /* 0 without -k */
	bool no_events, estimates, avoids_tsc;
	bool finished; /* the help has been printed */

	/* For live. */
	struct op_list for_replay;
	bool reports;
};

/* Free them after a failure too. */
int record_options_parse(struct record_options *options, bool is_live, int argc, char **argv,
			 struct op_error *error);
void record_options_free(struct record_options *options);
