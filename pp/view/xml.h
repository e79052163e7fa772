// SPDX-License-Identifier: GPL-2.0-or-later
/* OProfile's XML report, schema version 3.1, down to its blanks. */
#pragma once

#include "pp/view/view.h"

/* What the document repeats of the command line. */
struct pp_xml_options {
	char **arguments; /* after the command's name; they end with NULL */
	const struct op_list *terms, *merged;
	const struct pp_request *request;
	bool by_thread; /* processes and threads in place of binaries */
};

/* With callers and callees if the profile has its stacks. */
int pp_print_xml(const struct pp_view *view, const struct pp_xml_options *options,
		 struct op_error *error);
