// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/report_options.h"

#include <math.h>
#include <string.h>

#include "pp/diff_operands.h"

static const char *const stack_options[] = {
	[PP_CALL_GRAPH] = "--callgraph",
	[PP_CHILDREN] = "--children",
	[PP_CALLEES] = "--tree",
	[PP_CALLERS] = "--tree=callers",
};

enum {
	INLINES = 512,
	LINES,
	NO_INLINES,
	SHOW_CHILDREN,
	TREE,
	JSON,
	CSV,
	DIFF,
	FAIL_ABOVE,
	DRIFT,
	TUI,
	SEARCH_DIRS,
	BASE_DIRS,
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
	{ "tui", 0, POPT_ARG_NONE, NULL, TUI, "browse the profile on the terminal, even live",
	  NULL },
	{ "search-dirs", 0, POPT_ARG_STRING, NULL, SEARCH_DIRS, "with --tui, look here for sources",
	  "DIRS" },
	{ "base-dirs", 0, POPT_ARG_STRING, NULL, BASE_DIRS, "strip these from their paths first",
	  "DIRS" },
	{ "diff", 0, POPT_ARG_NONE, NULL, DIFF, "compare two recordings, OLD and NEW, by symbol",
	  NULL },
	{ "fail-above", 0, POPT_ARG_STRING, NULL, FAIL_ABOVE,
	  "with --diff, exit with 2 if something grew by more", "PERCENT" },
	{ "drift", 0, POPT_ARG_STRING, NULL, DRIFT,
	  "with --diff, how much the machine's speed varies (8)", "PERCENT" },
	{ "xml", 'X', POPT_ARG_NONE, NULL, 'X', "write OProfile's XML; implies -l", NULL },
	{ "json", 0, POPT_ARG_NONE, NULL, JSON, "write JSON instead of text", NULL },
	{ "csv", 0, POPT_ARG_NONE, NULL, CSV, "write CSV instead of text", NULL },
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

static int show_stacks(struct pp_report *report, enum pp_stack_view view, struct op_error *error)
{
	if (report->stacks && report->stacks != view)
		return op_fail(error, EINVAL, "%s cannot be combined with %s",
			       stack_options[report->stacks], stack_options[view]);
	report->stacks = view;
	report->symbols = true;
	return 0;
}

static int show_tree(struct pp_report *report, const char *value, struct op_error *error)
{
	if (!value || strcmp(value, "callees") == 0)
		return show_stacks(report, PP_CALLEES, error);
	if (strcmp(value, "callers") == 0)
		return show_stacks(report, PP_CALLERS, error);
	return op_fail(error, EINVAL, "--tree takes callees or callers, not \"%s\"", value);
}

static int set_format(struct pp_sheet *sheet, enum pp_sheet_format format, struct op_error *error)
{
	if (sheet->format && sheet->format != format)
		return op_fail(error, EINVAL, "--json cannot be combined with --csv");
	sheet->format = format;
	return 0;
}

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct pp_report *report = context;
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
		return show_stacks(report, PP_CALL_GRAPH, error);
	case SHOW_CHILDREN:
		return show_stacks(report, PP_CHILDREN, error);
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
	case 'X':
		report->symbols = report->xml = true;
		return 0;
	case JSON:
		return set_format(&report->command.sheet, PP_SHEET_JSON, error);
	case CSV:
		return set_format(&report->command.sheet, PP_SHEET_CSV, error);
	case TUI:
		report->tui = true;
		return 0;
	case SEARCH_DIRS:
		return pp_option_list(&report->sources.dirs, value, error);
	case BASE_DIRS:
		return pp_option_list(&report->sources.base_dirs, value, error);
	case DIFF:
		report->symbols = report->diff = true;
		return 0;
	case FAIL_ABOVE:
		return pp_option_percent(&report->gate.allowed, "--fail-above", value, 100000,
					 error);
	case DRIFT:
		report->drift_given = true;
		return pp_option_percent(&report->gate.drift, "--drift", value, 100, error);
	case 't':
		return pp_option_percent(&report->gate.threshold, "--threshold", value, 100, error)
			       ?: pp_command_option(&report->command, key, value, error);
	case 'o':
		return pp_option_path(&report->output_file, "--output-file", value, error);
	default:
		return pp_command_option(&report->command, key, value, error);
	}
}

static int check_combinations(const struct pp_report *report, struct op_error *error)
{
	const struct pp_view *view = &report->command.view;
	const char *stacks = stack_options[report->stacks];
	const char *inclusive = report->stacks != PP_CALL_GRAPH ? stacks : NULL;
	const char *xml = report->xml ? "--xml" : NULL, *diff = report->diff ? "--diff" : NULL;
	const char *either_diff = report->differential ? "a differential profile" : diff;
	const struct pp_request *request = &report->command.request;
	const char *tui = report->tui ? "--tui" : NULL;
	const struct {
		const char *first; /* NULL unless it is given */
		bool given;
		const char *second;
	} unfit[] = {
		{ tui, stacks && report->stacks != PP_CHILDREN, stacks },
		{ tui, view->details, "--details" },
		{ tui, view->lines, "--lines" },
		{ tui, view->locations, "--debug-info" },
		{ tui, view->addresses, "--show-address" },
		{ tui, view->accumulated, "--accumulated" },
		{ tui, view->global_percent, "--global-percent" },
		{ tui, view->no_header, "--no-header" },
		{ tui, xml, xml },
		{ tui, report->command.sheet.format, "--json or --csv" },
		{ tui, report->output_file, "--output-file" },
		{ tui, either_diff, either_diff },
		{ tui, request->separate || request->forgets_separation, "--separate" },
		{ tui, view->order.count > 1, "several keys of --sort" },
		{ tui, sorts_by(&view->order, PP_SORT_APPLICATION), "--sort=app-name" },
		{ tui, sorts_by(&view->order, PP_SORT_DEBUG), "--sort=debug" },
		{ tui, sorts_by(&view->order, PP_SORT_VMA), "--sort=vma" },
		{ "--inlines", report->no_inlines && report->command.request.inlines_as_symbols,
		  "--no-inlines" },
		{ stacks, view->details, "--details" },
		{ stacks, view->lines, "--lines" },
		{ inclusive, view->accumulated, "--accumulated" },
		{ inclusive, view->global_percent, "--global-percent" },
		{ xml, inclusive, inclusive },
		{ xml, view->lines, "--lines" },
		{ xml, view->accumulated, "--accumulated" },
		{ xml, view->global_percent, "--global-percent" },
		{ xml, view->confidence, "--confidence" },
		{ xml, report->command.sheet.format, "--json or --csv" },
		{ either_diff, stacks, stacks },
		{ either_diff, view->details, "--details" },
		{ either_diff, view->lines, "--lines" },
		{ either_diff, xml, xml },
		{ diff, view->accumulated, "--accumulated" },
		{ diff, view->locations, "--debug-info" },
		{ diff, view->addresses, "--show-address" },
		{ diff, view->confidence, "--confidence" },
		{ diff, report->command.request.separate & OP_SEPARATE_CPU, "--separate=cpu" },
		{ either_diff, report->command.request.separate & OP_SEPARATE_THREAD,
		  "--separate=thread" },
	};

	for (size_t i = 0; i < OP_COUNT(unfit); i++)
		if (unfit[i].first && unfit[i].given)
			return op_fail(error, EINVAL, "%s cannot be combined with %s",
				       unfit[i].first, unfit[i].second);
	if (!report->diff && (isfinite(report->gate.allowed) || report->drift_given))
		return op_fail(error, EINVAL, "%s is meaningless without --diff",
			       report->drift_given ? "--drift" : "--fail-above");
	if (report->sources.base_dirs.len && !report->sources.dirs.len)
		return op_fail(error, EINVAL, "--base-dirs is meaningless without --search-dirs");
	if (report->sources.dirs.len && !tui)
		return op_fail(error, EINVAL, "--search-dirs is meaningless without --tui");
	return 0;
}

static int check_options(const struct pp_report *report, struct op_error *error)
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
		{ report->differential, "a differential profile" },
	};

	for (size_t i = 0; i < OP_COUNT(need_symbols); i++)
		if (need_symbols[i].given && !report->symbols && !report->tui)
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

/* The terminal view has one group of columns. It looks up lines for one function at a time. */
static void complete_tui_request(struct pp_request *request)
{
	request->merge |= PP_MERGE_LIB | PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID;
	request->stacks = PP_STACKS_ADDRESSES;
	request->needs_code = request->hides_lines = true;
	request->takes_arcs = !request->inlines_as_symbols;
	request->depth = request->inlines_as_symbols ? PP_DEPTH_INLINES : PP_DEPTH_SYMBOLS;
}

static void complete_request(struct pp_report *report)
{
	struct pp_request *request = &report->command.request;
	const struct pp_view *view = &report->command.view;
	bool lines = view->locations || sorts_by(&view->order, PP_SORT_DEBUG);

	/* The threads of two runs have nothing to do with one another. */
	if (report->diff || report->differential)
		request->merge |= PP_MERGE_TID | PP_MERGE_TGID;
	if (report->diff)
		request->merge |= PP_MERGE_CPU;
	request->filters_lasting_names = report->diff;
	if (report->xml) {
		report->xml_by_thread =
			!report->stacks && !(request->merge & (PP_MERGE_TID | PP_MERGE_TGID));
		report->no_inlines = !request->inlines_as_symbols;
		request->merge |= PP_MERGE_TID | PP_MERGE_TGID;
		request->crosses_axes = true;
	}
	if (report->stacks) {
		request->takes_arcs = true;
		request->stacks =
			report->stacks >= PP_CALLEES ? PP_STACKS_PATHS : PP_STACKS_FUNCTIONS;
		request->hides_lines = !lines;
		request->inlines_need_stacks = !request->inlines_as_symbols;
		request->inlines_as_symbols = !report->no_inlines;
	}
	if (report->symbols)
		request->depth = lines ? PP_DEPTH_LINES : PP_DEPTH_SYMBOLS;
	if (request->inlines_as_symbols)
		request->depth = PP_DEPTH_INLINES;
}

/* Otherwise popt would take a specification that follows a bare --tree for its value. */
static void complete_tree_options(int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		if (strcmp(argv[i], "--tree") == 0)
			argv[i] = "--tree=callees";
}

int pp_report_parse(struct pp_report *report, int argc, char **argv, bool old,
		    struct op_error *error)
{
	static const struct op_command_line line = {
		.name = "opreport",
		.synopsis = "[OPTION...] [--diff OLD NEW] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct pp_command *command = &report->command;

	command->line = &line;
	command->dir_notice = "samples directory.";
	command->compares = true;
	report->gate = (struct pp_gate){ PP_DEFAULT_DRIFT, INFINITY, PP_DEFAULT_GATE_THRESHOLD };
	complete_tree_options(argc, argv);
	if (pp_command_parse(command, argc, argv, report, error))
		return -1;
	if (command->answered)
		return 0;
	if (pp_sides_parse(&report->sides, &command->terms, error))
		return -1;
	report->differential = report->sides.differential && !report->diff;
	if (check_combinations(report, error) || check_options(report, error))
		return -1;
	if (report->tui)
		complete_tui_request(&command->request);
	else
		complete_request(report);
	if (report->diff && !report->sides.differential)
		return pp_select_diff_operands(command, old, error);
	return pp_command_select(command, old ? &report->sides.old : &report->sides.new, error);
}

void pp_report_free(struct pp_report *report)
{
	free(report->output_file);
	pp_source_search_free(&report->sources);
	pp_sides_free(&report->sides);
}
