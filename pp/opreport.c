// SPDX-License-Identifier: GPL-2.0-or-later
/* opreport: where the samples fell, by image, symbol, line or address. */
#include "pp/command.h"

struct opreport {
	struct pp_command command;
	bool symbols;
	char *output_file;
};

enum {
	INLINES = 512,
	LINES,
};

static const struct poptOption options[] = {
	{ "symbols", 'l', POPT_ARG_NONE, NULL, 'l', "list symbols instead of images", NULL },
	{ "details", 'd', POPT_ARG_NONE, NULL, 'd', "list each symbol's addresses; implies -l -w",
	  NULL },
	{ "inlines", 0, POPT_ARG_NONE, NULL, INLINES,
	  "list inlined functions as symbols; implies -l", NULL },
	{ "lines", 0, POPT_ARG_NONE, NULL, LINES,
	  "list source lines instead of symbols; implies -l -g", NULL },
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
	if (view->global_percent && report->symbols && !view->details)
		return op_fail(error, EINVAL,
			       "--global-percent is meaningless with --symbols, unless --details "
			       "is given too");
	if (request->exclude_dependent && (request->merge & PP_MERGE_LIB))
		return op_fail(error, EINVAL,
			       "--exclude-dependent cannot be combined with --merge=lib");
	return 0;
}

static int run(struct opreport *report, struct op_error *error)
{
	struct pp_command *command = &report->command;
	struct pp_view *view = &command->view;
	bool lines = view->locations || sorts_by(&view->order, PP_SORT_DEBUG);

	if (report->symbols)
		command->request.depth = lines ? PP_DEPTH_LINES : PP_DEPTH_SYMBOLS;
	if (command->request.inlines_as_symbols)
		command->request.depth = PP_DEPTH_INLINES;
	if (check_options(report, error) || pp_command_load(command, error))
		return -1;
	if (report->output_file) {
		FILE *file = fopen(report->output_file, "we");

		if (!file)
			return op_fail_errno(error, "cannot write %s", report->output_file);
		view->out = file;
	}
	if (!view->no_header)
		pp_print_preamble(view, "");
	return report->symbols ? pp_print_symbols(view, error) : pp_print_summary(view, error);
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
	int result = pp_command_parse(&report.command, argc, argv, &report, &error);

	if (!result && !report.command.answered)
		result = run(&report, &error);
	free(report.output_file);
	return pp_command_finish(&report.command, result, &error);
}
