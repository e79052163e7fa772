// SPDX-License-Identifier: GPL-2.0-or-later
/* opreport: where the samples fell, by image, symbol, line, address or stack. */
#include <string.h>

#include "pp/command.h"
#include "pp/view/stack_notices.h"

enum stack_view {
	FLAT,
	CALL_GRAPH,
	CHILDREN,
	CALLEES,
	CALLERS,
};

static const char *const stack_options[] = {
	[CALL_GRAPH] = "--callgraph",
	[CHILDREN] = "--children",
	[CALLEES] = "--tree",
	[CALLERS] = "--tree=callers",
};

struct opreport {
	struct pp_command command;
	bool symbols, no_inlines;
	enum stack_view stacks;
	char *output_file;
};

enum {
	INLINES = 512,
	LINES,
	NO_INLINES,
	SHOW_CHILDREN,
	TREE,
};

static const struct poptOption options[] = {
	{ "symbols", 'l', POPT_ARG_NONE, NULL, 'l', "list symbols instead of images", NULL },
	{ "details", 'd', POPT_ARG_NONE, NULL, 'd', "list each symbol's addresses; implies -l -w",
	  NULL },
	{ "inlines", 0, POPT_ARG_NONE, NULL, INLINES,
	  "list inlined functions as symbols; implies -l", NULL },
	{ "lines", 0, POPT_ARG_NONE, NULL, LINES,
	  "list source lines instead of symbols; implies -l -g", NULL },
	{ "callgraph", 'c', POPT_ARG_NONE, NULL, 'c', "list each symbol's callers and callees",
	  NULL },
	{ "children", 0, POPT_ARG_NONE, NULL, SHOW_CHILDREN,
	  "list symbols with the samples of their callees", NULL },
	{ "tree", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, TREE,
	  "show the tree of callees, or of callers", "callers" },
	{ "no-inlines", 0, POPT_ARG_NONE, NULL, NO_INLINES, "leave inlined functions out of stacks",
	  NULL },
	{ "debug-info", 'g', POPT_ARG_NONE, NULL, 'g', "show source files and lines", NULL },
	{ "show-address", 'w', POPT_ARG_NONE, NULL, 'w', "show each symbol's address", NULL },
	{ "accumulated", 'a', POPT_ARG_NONE, NULL, 'a', "show running totals", NULL },
	{ "sort", 's', POPT_ARG_STRING, NULL, 's',
	  "sort by sample, image, app-name, symbol, debug or vma", "KEYS" },
	{ "reverse-sort", 'r', POPT_ARG_NONE, NULL, 'r', "reverse the order", NULL },
	{ "long-filenames", 'f', POPT_ARG_NONE, NULL, 'f', "show whole paths", NULL },
	{ "no-header", 'n', POPT_ARG_NONE, NULL, 'n', "show only the rows", NULL },
	{ "global-percent", '%', POPT_ARG_NONE, NULL, '%',
	  "give nested rows their share of the grand total", NULL },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, 'o', "write the report here", "FILE" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_share_options, 0, NULL, NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_common_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static bool sorts_by(const struct pp_order *order, enum pp_sort_key key)
{
	for (size_t i = 0; i < order->count; i++)
		if (order->keys[i] == key)
			return true;
	return false;
}

static int add_sort_keys(struct pp_order *order, const char *value, struct op_error *error)
{
	static const struct op_keyword keywords[] = {
		{ "sample", PP_SORT_SAMPLE },
		{ "image", PP_SORT_IMAGE },
		{ "app-name", PP_SORT_APPLICATION },
		{ "symbol", PP_SORT_SYMBOL },
		{ "debug", PP_SORT_DEBUG },
		{ "vma", PP_SORT_VMA },
		{ 0 },
	};
	op_auto_list struct op_list words = { 0 };
	unsigned key;

	/* Checks the whole list first; after that, each word gives one key. */
	if (op_cli_keywords("--sort", value, keywords, &key, error) ||
	    pp_option_list(&words, value, error))
		return -1;
	op_vec_each(word, &words) {
		if (op_cli_keywords("--sort", *word, keywords, &key, error))
			return -1;
		if (!sorts_by(order, key))
			order->keys[order->count++] = key;
	}
	return 0;
}

static int show_stacks(struct opreport *report, enum stack_view view, struct op_error *error)
{
	if (report->stacks && report->stacks != view)
		return op_fail(error, EINVAL, "%s cannot be combined with %s",
			       stack_options[report->stacks], stack_options[view]);
	report->stacks = view;
	report->symbols = true;
	return 0;
}

static int show_tree(struct opreport *report, const char *value, struct op_error *error)
{
	if (!value || strcmp(value, "callees") == 0)
		return show_stacks(report, CALLEES, error);
	if (strcmp(value, "callers") == 0)
		return show_stacks(report, CALLERS, error);
	return op_fail(error, EINVAL, "--tree takes callees or callers, not \"%s\"", value);
}

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct opreport *report = context;
	struct pp_view *view = &report->command.view;

	switch (key) {
	case 'l':
		report->symbols = true;
		return 0;
	case 'd':
		report->symbols = view->addresses = view->details = true;
		return 0;
	case INLINES:
		report->symbols = report->command.request.inlines_as_symbols = true;
		return 0;
	case LINES:
		report->symbols = view->locations = view->lines = true;
		return 0;
	case 'c':
		return show_stacks(report, CALL_GRAPH, error);
	case SHOW_CHILDREN:
		return show_stacks(report, CHILDREN, error);
	case TREE:
		return show_tree(report, value, error);
	case NO_INLINES:
		report->no_inlines = true;
		return 0;
	case 'g':
		view->locations = true;
		return 0;
	case 'w':
		view->addresses = true;
		return 0;
	case 'a':
		view->accumulated = true;
		return 0;
	case 's':
		return add_sort_keys(&view->order, value, error);
	case 'r':
		view->order.reverse = true;
		return 0;
	case 'f':
		view->long_names = view->order.long_names = true;
		return 0;
	case 'n':
		view->no_header = true;
		return 0;
	case '%':
		view->global_percent = true;
		return 0;
	case 'o':
		return pp_option_path(&report->output_file, "--output-file", value, error);
	default:
		return pp_command_option(&report->command, key, value, error);
	}
}

static int check_stack_options(const struct opreport *report, struct op_error *error)
{
	const struct pp_view *view = &report->command.view;
	const struct {
		bool given;
		const char *name;
	} unfit[] = {
		{ view->details, "--details" },
		{ view->lines, "--lines" },
		{ view->accumulated && report->stacks != CALL_GRAPH, "--accumulated" },
		{ view->global_percent && report->stacks != CALL_GRAPH, "--global-percent" },
	};

	if (report->no_inlines && report->command.request.inlines_as_symbols)
		return op_fail(error, EINVAL, "--inlines cannot be combined with --no-inlines");
	for (size_t i = 0; report->stacks && i < OP_COUNT(unfit); i++)
		if (unfit[i].given)
			return op_fail(error, EINVAL, "%s cannot be combined with %s",
				       stack_options[report->stacks], unfit[i].name);
	return 0;
}

static int check_options(const struct opreport *report, struct op_error *error)
{
	const struct pp_request *request = &report->command.request;
	const struct pp_view *view = &report->command.view;
	const struct {
		bool given;
		const char *name;
	} need_symbols[] = {
		{ view->locations, "--debug-info" },
		{ view->accumulated, "--accumulated" },
		{ view->addresses, "--show-address" },
		{ request->include_symbols.len > 0, "--include-symbols" },
		{ request->exclude_symbols.len > 0, "--exclude-symbols" },
		{ sorts_by(&view->order, PP_SORT_VMA), "--sort=vma" },
	};

	for (size_t i = 0; i < OP_COUNT(need_symbols); i++)
		if (need_symbols[i].given && !report->symbols)
			return op_fail(error, EINVAL, "%s is meaningless without --symbols",
				       need_symbols[i].name);
	if (view->global_percent && report->symbols && !view->details && !report->stacks)
		return op_fail(error, EINVAL,
			       "--global-percent is meaningless with --symbols, unless --details "
			       "or --callgraph is given too");
	if (request->exclude_dependent && (request->merge & PP_MERGE_LIB))
		return op_fail(error, EINVAL,
			       "--exclude-dependent cannot be combined with --merge=lib");
	return 0;
}

static void complete_request(struct opreport *report)
{
	struct pp_request *request = &report->command.request;
	const struct pp_view *view = &report->command.view;
	bool lines = view->locations || sorts_by(&view->order, PP_SORT_DEBUG);

	if (report->stacks) {
		request->stacks = report->stacks >= CALLEES ? PP_STACKS_PATHS : PP_STACKS_FUNCTIONS;
		request->hides_lines = !lines;
		request->inlines_need_stacks = !request->inlines_as_symbols;
		request->inlines_as_symbols = !report->no_inlines;
	}
	if (report->symbols)
		request->depth = lines ? PP_DEPTH_LINES : PP_DEPTH_SYMBOLS;
	if (request->inlines_as_symbols)
		request->depth = PP_DEPTH_INLINES;
}

static int print(const struct opreport *report, struct op_error *error)
{
	const struct pp_view *view = &report->command.view;

	if (!view->no_header)
		pp_print_preamble(view, "");
	switch (report->stacks) {
	case FLAT:
		return report->symbols ? pp_print_symbols(view, error)
				       : pp_print_summary(view, error);
	case CALL_GRAPH:
		return pp_print_call_graph(view, error);
	case CHILDREN:
		return pp_print_children(view, error);
	default:
		return pp_print_tree(view, report->stacks == CALLERS, error);
	}
}

static int run(struct opreport *report, struct op_error *error)
{
	struct pp_command *command = &report->command;
	struct pp_view *view = &command->view;

	if (check_stack_options(report, error) || check_options(report, error))
		return -1;
	complete_request(report);
	if (pp_command_load(command, error))
		return -1;
	if (report->stacks && !command->profile.ends.stacks) {
		if (report->stacks != CALL_GRAPH)
			return op_fail(error, ENODATA, PP_NO_STACKS);
		op_warn("note: " PP_NO_STACKS);
	}
	if (report->output_file) {
		FILE *file = fopen(report->output_file, "we");

		if (!file)
			return op_fail_errno(error, "cannot write %s", report->output_file);
		view->out = file;
	}
	return print(report, error);
}

/* Otherwise popt would take a specification that follows a bare --tree for its value. */
static void complete_tree_options(int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		if (strcmp(argv[i], "--tree") == 0)
			argv[i] = "--tree=callees";
}

int main(int argc, char **argv)
{
	static const struct op_command_line line = {
		.name = "opreport",
		.synopsis = "[OPTION...] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct opreport report = { .command = { &line, .dir_notice = "samples directory." } };
	struct op_error error;

	complete_tree_options(argc, argv);
	int result = pp_command_parse(&report.command, argc, argv, &report, &error);

	if (!result && !report.command.answered)
		result = run(&report, &error);
	free(report.output_file);
	return pp_command_finish(&report.command, result, &error);
}
