// SPDX-License-Identifier: GPL-2.0-or-later
/* opexport: the samples and their stacks, as pictures and in the formats of other tools. */
#include <signal.h>
#include <string.h>

#include "libop/base/progress.h"
#include "pp/command.h"
#include "pp/diff_operands.h"
#include "pp/export/export.h"
#include "pp/export/output.h"
#include "pp/model/verdicts.h"
#include "pp/serve/serve.h"
#include "pp/view/source_files.h"
#include "pp/view/stack_notices.h"

static const struct format {
	const char *name;
	int (*write)(const struct pp_export *export, struct op_error *error);
	bool weighted; /* it always has weights as well as counts */
	bool timed, has_lines, has_code, binary, compares;
} formats[] = {
	{ "folded", pp_export_folded, .weighted = false },
	{ "script", pp_export_script, .weighted = true, .timed = true },
	{ "pprof", pp_export_pprof, .weighted = true, .has_lines = true, .binary = true },
	{ "callgrind", pp_export_callgrind, .weighted = true, .has_lines = true },
	{ "svg", pp_export_svg, .weighted = true, .compares = true },
	{ "html", pp_export_html, .weighted = true, .timed = true, .has_code = true,
	  .binary = true },
	{ "trace-json", pp_export_trace_json, .weighted = true, .timed = true },
};

#define FORMATS "folded, script, pprof, callgrind, svg, html or trace-json"

struct opexport {
	struct pp_command command;
	const struct format *format;
	bool weights, no_inlines;
	char *output_file;
	bool diff, drift_given;
	double drift;
	bool no_source;
	struct pp_source_search sources;
	struct pp_door_options door;
};

enum {
	FORMAT = 512,
	WEIGHTS,
	NO_INLINES,
	DIFF,
	DRIFT,
	NO_SOURCE,
	SERVE,
	TOKEN_FILE,
	ALLOW_HOST,
};

static const struct poptOption options[] = {
	{ "format", 0, POPT_ARG_STRING, NULL, FORMAT, FORMATS, "FORMAT" },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, 'o', "write here", "FILE" },
	{ "weights", 0, POPT_ARG_NONE, NULL, WEIGHTS,
	  "give folded stacks their nanoseconds or events", NULL },
	{ "no-inlines", 0, POPT_ARG_NONE, NULL, NO_INLINES, "leave inlined functions out of stacks",
	  NULL },
	{ "no-source", 0, POPT_ARG_NONE, NULL, NO_SOURCE, "leave source and assembly out of HTML",
	  NULL },
	{ "search-dirs", 'd', POPT_ARG_STRING, NULL, 'd', "look here for its sources", "DIRS" },
	{ "base-dirs", 'b', POPT_ARG_STRING, NULL, 'b',
	  "strip these from recorded paths first; needs -d", "DIRS" },
	{ "diff", 0, POPT_ARG_NONE, NULL, DIFF,
	  "colour a flame graph by the change from OLD to NEW", NULL },
	{ "drift", 0, POPT_ARG_STRING, NULL, DRIFT,
	  "how much the machine's speed varies between runs (8)", "PERCENT" },
	{ "serve", 0, POPT_ARG_STRING, NULL, SERVE,
	  "serve pprof and HTML over HTTP, by default on loopback", "[ADDR:]PORT" },
	{ "token-file", 0, POPT_ARG_STRING, NULL, TOKEN_FILE,
	  "demand this token, or that in $" PP_TOKEN_VARIABLE, "FILE" },
	{ "allow-host", 0, POPT_ARG_STRING, NULL, ALLOW_HOST, "answer to these host names too",
	  "NAMES" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_common_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < OP_COUNT(formats); i++)
		if (strcmp(name, formats[i].name) == 0)
			return &formats[i];
	return NULL;
}

static int set_format(struct opexport *export, const char *value, struct op_error *error)
{
	export->format = format_named(value);
	if (export->format)
		return 0;
	return op_fail(error, EINVAL, "--format takes " FORMATS ", not \"%s\"", value);
}

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct opexport *export = context;

	switch (key) {
	case FORMAT:
		return set_format(export, value, error);
	case 'o':
		return pp_option_path(&export->output_file, "--output-file", value, error);
	case WEIGHTS:
		export->weights = true;
		return 0;
	case NO_INLINES:
		export->no_inlines = true;
		return 0;
	case NO_SOURCE:
		export->no_source = true;
		return 0;
	case 'd':
		return pp_option_list(&export->sources.dirs, value, error);
	case 'b':
		return pp_option_list(&export->sources.base_dirs, value, error);
	case DIFF:
		export->diff = true;
		return 0;
	case DRIFT:
		export->drift_given = true;
		return pp_option_percent(&export->drift, "--drift", value, 100, error);
	case SERVE:
		free(export->door.address);
		export->door.address = strdup(value);
		return export->door.address ? 0 : op_fail_memory(error);
	case TOKEN_FILE:
		return pp_option_path(&export->door.token_file, "--token-file", value, error);
	case ALLOW_HOST:
		return pp_option_list(&export->door.hosts, value, error);
	default:
		return pp_command_option(&export->command, key, value, error);
	}
}

static int refuse_terminal(const struct format *format, FILE *out, struct op_error *error)
{
	if (!format->binary || !isatty(fileno(out)))
		return 0;
	return op_fail(error, EINVAL,
		       "--format=%s is binary, and is not written to a terminal. Name a file with "
		       "-o FILE, or redirect the output.",
		       format->name);
}

static bool shows_code(const struct opexport *export)
{
	return export->format->has_code && !export->no_source;
}

/* The other options are then those of the page, which has code only from directories named. */
static int check_serving(struct opexport *export, struct op_error *error)
{
	const char *other = export->format	  ? "--format"
			    : export->output_file ? "--output-file"
			    : export->diff	  ? "--diff"
			    : export->weights	  ? "--weights"
						  : NULL;

	if (other)
		return op_fail(error, EINVAL, "%s cannot go with --serve", other);
	op_vec_each(term, &export->command.terms)
		if (pp_tag_of(*term) == PP_TAG_TIME)
			return op_fail(error, EINVAL,
				       "time: cannot go with --serve; ask for /?time=FROM-TO");
	export->format = format_named("html");
	export->no_source |= !export->sources.dirs.len;
	export->sources.confined = true;
	return 0;
}

static int check_options(const struct opexport *export, struct op_error *error)
{
	if (!export->door.address && (export->door.token_file || export->door.hosts.len))
		return op_fail(error, EINVAL, "--token-file and --allow-host need --serve");
	if (!export->format)
		return op_fail(error, EINVAL, "you must specify --format, which takes " FORMATS);
	if (export->weights && export->format->weighted)
		return op_fail(error, EINVAL, "--weights is meaningless with --format=%s",
			       export->format->name);
	if (export->diff && !export->format->compares)
		return op_fail(error, EINVAL, "--diff needs --format=svg");
	if (export->drift_given && !export->diff)
		return op_fail(error, EINVAL, "--drift is meaningless without --diff");
	if (export->no_source && !export->format->has_code)
		return op_fail(error, EINVAL, "--no-source needs --format=html");
	if (export->sources.dirs.len && !shows_code(export))
		return op_fail(error, EINVAL,
			       "--search-dirs needs --format=html, without --no-source");
	if (export->sources.base_dirs.len && !export->sources.dirs.len)
		return op_fail(error, EINVAL, "--base-dirs is meaningless without --search-dirs");
	return 0;
}

static void complete_request(struct opexport *export)
{
	struct pp_request *request = &export->command.request;
	bool has_lines = export->format->has_lines || shows_code(export);

	request->stacks = PP_STACKS_PATHS;
	request->hides_lines = !has_lines;
	request->needs_times = export->format->timed;
	request->inlines_as_symbols = !export->no_inlines && !export->format->has_code;
	request->depth = has_lines ? PP_DEPTH_LINES : PP_DEPTH_SYMBOLS;
	if (!export->no_inlines)
		request->depth = PP_DEPTH_INLINES;
	request->merge |= PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID;
	request->filters_lasting_names = export->diff;
}

static int select_side(struct pp_command *command, bool old, struct op_error *error)
{
	OP_GUARD(pp_sides_free) struct pp_sides sides = { 0 };

	if (pp_sides_parse(&sides, &command->terms, error))
		return -1;
	if (!sides.differential)
		return pp_select_diff_operands(command, old, error);
	return pp_command_select(command, old ? &sides.old : &sides.new, error);
}

/* Fills a zeroed export and its request, for the old side of a comparison if asked. */
static int parse(struct opexport *export, int argc, char **argv, bool old, struct op_error *error)
{
	static const struct op_command_line line = {
		.name = "opexport",
		.synopsis =
			"--format=FORMAT [OPTION...] [--diff OLD NEW] [PROFILE-SPECIFICATION]\n"
			"   or: opexport --serve=[ADDR:]PORT [OPTION...] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct pp_command *command = &export->command;

	command->line = &line;
	command->dir_notice = "samples directory.";
	command->compares = true;
	export->drift = PP_DEFAULT_DRIFT;
	if (pp_command_parse(command, argc, argv, export, error))
		return -1;
	if (command->answered)
		return 0;
	if ((export->door.address && check_serving(export, error)) || check_options(export, error))
		return -1;
	complete_request(export);
	return export->diff ? select_side(command, old, error)
			    : pp_command_select(command, &command->terms, error);
}

/* `old` is NULL without --diff. */
static int run(struct opexport *export, struct pp_command *old, struct op_error *error)
{
	struct pp_command *command = &export->command;
	struct pp_output output = { .out = command->view.out };

	if (!export->output_file && refuse_terminal(export->format, output.out, error))
		return -1;
	if (old ? pp_command_load_both(old, command, error) : pp_command_load(command, error))
		return -1;
	if (!command->profile.ends.stacks)
		op_warn("note: " PP_NO_STACKS);
	if (export->output_file && pp_output_open(&output, export->output_file, error))
		return -1;
	export->sources.root = command->request.search.root;
	struct pp_export job = {
		.profile = &command->profile,
		.notices = &command->notices,
		.out = output.out,
		.weights = export->weights,
		.inlines = !export->no_inlines,
		.old = old ? &old->profile : NULL,
		.drift = export->drift,
		.request = &command->request,
		.terms = &command->terms,
		.sources = shows_code(export) ? &export->sources : NULL,
	};
	int result = refuse_terminal(export->format, output.out, error)
			     ?: export->format->write(&job, error);

	return export->output_file ? pp_output_close(&output, result, error) : result;
}

static void fit_request(void *context, bool html)
{
	struct opexport *export = context;

	export->format = format_named(html ? "html" : "pprof");
	complete_request(export);
}

static int serve(struct opexport *export, struct op_error *error)
{
	struct pp_command *command = &export->command;
	struct pp_service service = {
		.door = export->door,
		.request = &command->request,
		.terms = &command->terms,
		.sources = shows_code(export) ? &export->sources : NULL,
		.inlines = !export->no_inlines,
		.fit = fit_request,
		.context = export,
	};

	op_progress_divert();
	command->request.depth = PP_DEPTH_INLINES; /* the search for files must suit both formats */
	if (pp_command_prepare(command, error))
		return -1;
	export->sources.root = command->request.search.root;
	return pp_serve(&service, error);
}

int main(int argc, char **argv)
{
	struct opexport export = { 0 }, old = { 0 };
	struct op_error error;
	int result = parse(&export, argc, argv, false, &error);

	signal(SIGXFSZ, SIG_IGN); /* a limit on the file's size is then an error like any other */
	if (!result && !export.command.answered && export.diff)
		result =
			parse(&old, argc, argv, true, &error) ?: run(&export, &old.command, &error);
	else if (!result && !export.command.answered)
		result = export.door.address ? serve(&export, &error) : run(&export, NULL, &error);
	pp_door_options_free(&export.door);
	free(old.output_file);
	pp_command_free(&old.command);
	free(export.output_file);
	pp_source_search_free(&old.sources);
	pp_source_search_free(&export.sources);
	return pp_command_finish(&export.command, result, &error);
}
