// SPDX-License-Identifier: GPL-2.0-or-later
/* opreport: where the samples fell, by image, symbol, line, address or stack; and what changed. */
#include <math.h>

#include "config.h"
#include "pp/report_options.h"
#include "pp/tui/tui.h"
#include "pp/view/changes.h"
#include "pp/view/stack_notices.h"
#include "pp/view/xml.h"

enum {
	EXIT_REGRESSION = 2
};

static const char *view_name(const struct pp_report *report)
{
	static const char *const names[] = {
		[PP_CALL_GRAPH] = "callgraph",
		[PP_CHILDREN] = "children",
		[PP_CALLEES] = "callees",
		[PP_CALLERS] = "callers",
	};

	if (report->diff || report->differential)
		return report->diff ? "diff" : "differential";
	if (report->stacks)
		return names[report->stacks];
	return !report->symbols ? "images" : report->command.view.lines ? "lines" : "symbols";
}

/* Comes once nothing but writing can fail, so that an error leaves an old file as it was. */
static int begin_output(struct pp_report *report, struct op_error *error)
{
	struct pp_view *view = &report->command.view;

	if (report->output_file) {
		FILE *file = fopen(report->output_file, "we");

		if (!file)
			return op_fail_errno(error, "cannot write %s", report->output_file);
		view->out = file;
	}
	pp_command_begin_sheet(&report->command, view_name(report),
			       report->stacks >= PP_CALLEES ? PP_SHEET_TREE : 0);
	if (!view->no_header && !report->xml)
		pp_print_preamble(view, "");
	return 0;
}

static int check_stacks(const struct pp_report *report, struct op_error *error)
{
	const struct pp_profile *profile = &report->command.profile;

	if (profile->has_arcs && report->stacks == PP_CALL_GRAPH)
		op_warn("note: OProfile counted every call on a stack, so the arcs of recursive "
			"functions are too high; and it needed frame pointers to see a call. "
			"Inlined functions are not shown.");
	else if (profile->has_arcs && !profile->ends.stacks)
		return op_fail(error, ENODATA,
			       "OProfile kept only pairs of caller and callee, and this view needs "
			       "whole stacks. Use --callgraph, or record again with operf -g.");
	else if (report->stacks == PP_CALL_GRAPH && !profile->ends.stacks)
		op_warn("note: " PP_NO_STACKS);
	else if (report->stacks && !profile->ends.stacks)
		return op_fail(error, ENODATA, PP_NO_STACKS);
	return 0;
}

static int print_xml(const struct pp_report *report, char **argv, struct op_error *error)
{
	const struct pp_command *command = &report->command;
	struct pp_xml_options options = {
		argv + 1, &command->terms, &command->merged, &command->request,
		report->xml_by_thread && (command->profile.separate & OP_SEPARATE_THREAD)
	};

	return pp_print_xml(&command->view, &options, error);
}

static int show(struct pp_report *report, char **argv, struct op_error *error)
{
	const struct pp_view *view = &report->command.view;

	if (pp_command_load(&report->command, error) || check_stacks(report, error) ||
	    begin_output(report, error))
		return -1;
	if (report->xml)
		return print_xml(report, argv, error);
	switch (report->stacks) {
	case PP_FLAT:
		return report->symbols ? pp_print_symbols(view, error)
				       : pp_print_summary(view, error);
	case PP_CALL_GRAPH:
		return pp_print_call_graph(view, error);
	case PP_CHILDREN:
		return pp_print_children(view, error);
	default:
		return pp_print_tree(view, report->stacks == PP_CALLERS, error);
	}
}

static int browse(struct pp_report *report, bool *abandoned, struct op_error *error)
{
#ifdef HAVE_CURSES
	return pp_tui_run(report, abandoned, error);
#else
	(void)report, (void)abandoned;
	return op_fail(error, ENOSYS,
		       "--tui needs ncursesw, which this build lacks. Install libncurses-dev, and "
		       "build Oprism again.");
#endif
}

/* A mistyped name must not leave a gate open for ever. */
static int check_gate(const struct pp_comparison *comparison, struct op_error *error)
{
	bool old = false, new = false;

	op_vec_each(pair, &comparison->pairs) {
		old |= pair->in_old;
		new |= pair->in_new;
	}
	if (old && new)
		return 0;
	return op_fail(
		error, ENODATA,
		"--fail-above has nothing to compare, as no sample of the %s profile is left. "
		"Check the names given to --include-symbols and --exclude-symbols",
		old ? "new" : "old");
}

static int compare(struct pp_report *report, struct pp_command *old, bool *passed,
		   struct op_error *error)
{
	struct pp_command *new = &report->command;
	OP_GUARD(pp_comparison_free)
	struct pp_comparison comparison = { &old->profile, &new->profile, .folds = report->diff };

	if (pp_command_load_both(old, new, error) || pp_compare(&comparison, error) ||
	    (isfinite(report->gate.allowed) && check_gate(&comparison, error)))
		return -1;
	if (pp_judge_changes(&comparison, &report->gate))
		return op_fail_memory(error);
	new->sheet.comparison = &comparison;
	int result = begin_output(report, error);

	if (!result)
		(report->diff ? pp_print_changes : pp_print_differential)(&new->view, &comparison);
	new->sheet.comparison = NULL;
	fflush(new->view.out);
	if (!result && report->differential && !new->sheet.format)
		op_warn("note: diff %% compares shares. --diff shows what changed in absolute "
			"terms, "
			"and whether that is more than noise.");
	if (!result && isfinite(report->gate.allowed))
		*passed = pp_state_gate(&comparison, &report->gate);
	return result;
}

int main(int argc, char **argv)
{
	struct pp_report report = { 0 }, old = { 0 };
	struct op_error error;
	bool passed = true, abandoned = false;
	int result = pp_report_parse(&report, argc, argv, false, &error);

	if (!result && (report.diff || report.differential) && !report.command.answered)
		result = pp_report_parse(&old, argc, argv, true, &error)
				 ?: compare(&report, &old.command, &passed, &error);
	else if (!result && !report.command.answered)
		result = report.tui ? browse(&report, &abandoned, &error)
				    : show(&report, argv, &error);
	if (abandoned)
		_exit(result ? op_cli_fail("opreport error: ", &error, EXIT_FAILURE) : 0);
	pp_report_free(&old);
	pp_command_free(&old.command);
	pp_report_free(&report);
	return pp_command_finish(&report.command, result, &error) ?: passed ? 0 : EXIT_REGRESSION;
}
