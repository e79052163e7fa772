// SPDX-License-Identifier: GPL-2.0-or-later
/* opreport's command line. */
#pragma once

#include "pp/command.h"
#include "pp/model/verdicts.h"
#include "pp/view/source_files.h"

enum pp_stack_view {
	PP_FLAT,
	PP_CALL_GRAPH,
	PP_CHILDREN,
	PP_CALLEES,
	PP_CALLERS,
};

struct pp_report {
	struct pp_command command;
	bool symbols, no_inlines;
	enum pp_stack_view stacks;
	char *output_file;
	bool xml, xml_by_thread;
	bool tui;
	struct pp_source_search sources;

	bool diff;	   /* --diff */
	bool differential; /* braces, without that */
	struct pp_gate gate;
	bool drift_given;
	struct pp_sides sides;
};

/* Fills a zeroed report and its request, for the old side of a comparison if asked. */
int pp_report_parse(struct pp_report *report, int argc, char **argv, bool old,
		    struct op_error *error);
/* All but its command. */
void pp_report_free(struct pp_report *report);
