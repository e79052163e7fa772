// SPDX-License-Identifier: GPL-2.0-or-later
/* The command lines of `opcalls export`, and of `dump`, which is uftrace's name for it. */
#include "utils/calls/export.h"

#include <sys/stat.h>

#include "pp/export/output.h"
#include "utils/calls/verbs.h"

enum format {
	NO_FORMAT,
	FOLDED,
	SVG,
	HTML,
	TRACE_JSON,
};

enum {
	KEY_FORMAT = VIEW_FIRST_KEY,
	KEY_WEIGHT,
	KEY_CHROME,
	KEY_FLAME_GRAPH,
};

struct request {
	struct view view;
	enum format format;
	char *output;
	bool has_weight, by_calls;
};

static const struct poptOption shared_options[] = {
	{ "output", 'o', POPT_ARG_STRING, NULL, 'o', "write to this file", "FILE" },
	{ "weight", 0, POPT_ARG_STRING, NULL, KEY_WEIGHT,
	  "of a stack: time (its self time in ns, the default) or calls", "WHAT" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)view_options, 0, NULL, NULL },
	POPT_TABLEEND,
};

static const struct poptOption export_options[] = {
	{ "format", 0, POPT_ARG_STRING, NULL, KEY_FORMAT, "folded, svg, html or trace-json",
	  "FORMAT" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared_options, 0, NULL, NULL },
	POPT_TABLEEND,
};

static const struct poptOption dump_options[] = {
	{ "chrome", 0, POPT_ARG_NONE, NULL, KEY_CHROME, "as export --format=trace-json", NULL },
	{ "flame-graph", 0, POPT_ARG_NONE, NULL, KEY_FLAME_GRAPH, "as export --format=folded",
	  NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared_options, 0, NULL, NULL },
	POPT_TABLEEND,
};

static int parse_format(const char *text, enum format *format, struct op_error *error)
{
	static const char *const names[] = { NULL, "folded", "svg", "html", "trace-json" };

	for (*format = FOLDED; *format < OP_COUNT(names); ++*format)
		if (!strcmp(text, names[*format]))
			return 0;
	return op_fail(error, EINVAL, "--format takes folded, svg, html or trace-json, not \"%s\"",
		       text);
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct request *request = context;

	switch (key) {
	case 'o':
		free(request->output);
		request->output = strdup(value);
		return request->output ? 0 : op_fail_memory(error);
	case KEY_FORMAT:
		return parse_format(value, &request->format, error);
	case KEY_WEIGHT:
		request->has_weight = true;
		request->by_calls = !strcmp(value, "calls");
		if (!request->by_calls && strcmp(value, "time") != 0)
			return op_fail(error, EINVAL, "--weight takes time or calls, not \"%s\"",
				       value);
		return 0;
	case KEY_CHROME:
	case KEY_FLAME_GRAPH:
		request->format = key == KEY_CHROME ? TRACE_JSON : FOLDED;
		return 0;
	default:
		return view_handle(&request->view, key, value, error);
	}
}

static int write_format(struct request *request, FILE *out, struct op_error *error)
{
	if (request->format <= SVG)
		return (request->format == SVG ? export_svg : export_folded)(
			&request->view, request->by_calls, out, error);
	return export_timeline(&request->view,
			       request->format == HTML ? PP_TIMELINE_HTML : PP_TIMELINE_TRACE_JSON,
			       out, error);
}

static int write_output(struct request *request, struct op_error *error)
{
	struct stat input, former;
	struct pp_output output;

	if (!request->output && (request->format == SVG || request->format == HTML) &&
	    isatty(STDOUT_FILENO))
		return op_fail(error, EINVAL, "that format is not for a terminal; use -o FILE");
	if (!request->output || !strcmp(request->output, "-"))
		return write_format(request, stdout, error);
	if (!fstat(request->view.reader.fd, &input) && !stat(request->output, &former) &&
	    input.st_dev == former.st_dev && input.st_ino == former.st_ino)
		return op_fail(error, EINVAL, "%s is the trace itself", request->output);
	if (pp_output_open(&output, request->output, error))
		return -1;
	return pp_output_close(&output, write_format(request, output.out, error), error);
}

static void request_free(struct request *request)
{
	view_free(&request->view);
	free(request->output);
}

static int run(const struct op_command_line *command, const char *choices, int argc, char **argv,
	       struct op_error *error)
{
	OP_GUARD(request_free) struct request request = { 0 };

	if (view_open(&request.view, command, argc, argv, &request, 0, error))
		return -1;
	if (request.view.help)
		return 0;
	if (!request.format)
		return op_fail(error, EINVAL, "%s needs %s", command->name, choices);
	if (request.has_weight && request.format > SVG)
		return op_fail(error, EINVAL, "--weight is for folded stacks and flame graphs");
	return write_output(&request, error)
		       ?: view_finish(&request.view, request.format <= SVG, error);
}

int opcalls_export(int argc, char **argv, int *status, struct op_error *error)
{
	static const struct op_command_line command = { "opcalls export",
							"--format=FORMAT [OPTION...]",
							export_options, handle, false };

	(void)status;
	return run(&command, "--format=folded, svg, html or trace-json", argc, argv, error);
}

int opcalls_dump(int argc, char **argv, int *status, struct op_error *error)
{
	static const struct op_command_line command = { "opcalls dump",
							"--chrome|--flame-graph [OPTION...]",
							dump_options, handle, false };

	(void)status;
	return run(&command, "--chrome or --flame-graph", argc, argv, error);
}
