// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of opimport. */
#pragma once

#include "libop/base/error.h"
#include "libop/image/search.h"

struct import_options {
	bool answered; /* it asked only for help or the version */
	bool verbose;
	struct op_list inputs; /* exactly one */

	/* For an import into a session. */
	char *session_dir, *session, *kallsyms;
	bool append;
	uint64_t keep_limit;
	struct op_search search;
	const char *session_option; /* one of these that was given, or NULL */

	/* For the conversion of a sample file. */
	char *abi, *output;
	bool force;
};

/* Fills zeroed options. Free them in any case. */
int import_options_parse(struct import_options *options, int argc, char **argv,
			 struct op_error *error);
void import_options_free(struct import_options *options);
