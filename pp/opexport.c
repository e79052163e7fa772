// SPDX-License-Identifier: GPL-2.0-or-later
/* opexport: the samples and their stacks, in the formats of other tools. */
#include <signal.h>
#include <string.h>

#include "pp/command.h"
#include "pp/export/export.h"
#include "pp/export/output.h"
#include "pp/view/stack_notices.h"

static const struct format {
	const char *name;
	int (*write)(const struct pp_export *export, struct op_error *error);
	bool weighted; /* it always has weights as well as counts */
	bool timed, has_lines, binary;
} formats[] = {
	{ "folded", pp_export_folded, .weighted = false },
	{ "script", pp_export_script, .weighted = true, .timed = true },
	{ "pprof", pp_export_pprof, .weighted = true, .has_lines = true, .binary = true },
	{ "callgrind", pp_export_callgrind, .weighted = true, .has_lines = true },
};

#define FORMATS "folded, script, pprof or callgrind"

struct opexport {
	struct pp_command command;
	const struct format *format;
	bool weights, no_inlines;
	char *output_file;
};

enum {
	FORMAT = 512,
	WEIGHTS,
	NO_INLINES,
};

static const struct poptOption options[] = {
	{ "format", 0, POPT_ARG_STRING, NULL, FORMAT, FORMATS, "FORMAT" },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, 'o', "write here", "FILE" },
	{ "weights", 0, POPT_ARG_NONE, NULL, WEIGHTS,
	  "give folded stacks their nanoseconds or events", NULL },
	{ "no-inlines", 0, POPT_ARG_NONE, NULL, NO_INLINES, "leave inlined functions out of stacks",
	  NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_common_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static int set_format(struct opexport *export, const char *value, struct op_error *error)
{
	for (size_t i = 0; i < OP_COUNT(formats); i++) {
		if (strcmp(value, formats[i].name) == 0) {
			export->format = &formats[i];
			return 0;
		}
	}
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

static int run(struct opexport *export, struct op_error *error)
{
	struct pp_command *command = &export->command;
	struct pp_request *request = &command->request;
	struct pp_output output = { .out = command->view.out };

	if (!export->format)
		return op_fail(error, EINVAL, "you must specify --format, which takes " FORMATS);
	if (export->weights && export->format->weighted)
		return op_fail(error, EINVAL, "--weights is meaningless with --format=%s",
			       export->format->name);
	if (!export->output_file && refuse_terminal(export->format, output.out, error))
		return -1;
	request->stacks = PP_STACKS_PATHS;
	request->hides_lines = !export->format->has_lines;
	request->needs_times = export->format->timed;
	request->inlines_as_symbols = !export->no_inlines;
	request->depth = export->format->has_lines ? PP_DEPTH_LINES : PP_DEPTH_SYMBOLS;
	if (!export->no_inlines)
		request->depth = PP_DEPTH_INLINES;
	request->merge |= PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID;
	if (pp_command_load(command, error))
		return -1;
	if (!command->profile.ends.stacks)
		op_warn("note: " PP_NO_STACKS);
	if (export->output_file && pp_output_open(&output, export->output_file, error))
		return -1;
	struct pp_export job = { &command->profile, &command->notices, output.out, export->weights,
				 !export->no_inlines };
	int result = refuse_terminal(export->format, output.out, error)
			     ?: export->format->write(&job, error);

	return export->output_file ? pp_output_close(&output, result, error) : result;
}

int main(int argc, char **argv)
{
	static const struct op_command_line line = {
		.name = "opexport",
		.synopsis = "--format=FORMAT [OPTION...] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct opexport export = { .command = { &line, .dir_notice = "samples directory." } };
	struct op_error error;
	int result = pp_command_parse(&export.command, argc, argv, &export, &error);

	signal(SIGXFSZ, SIG_IGN); /* a limit on the file's size is then an error like any other */
	if (!result && !export.command.answered)
		result = run(&export, &error);
	free(export.output_file);
	return pp_command_finish(&export.command, result, &error);
}
