// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of `optrace report`. */
#include "utils/trace/report.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "libop/base/cli.h"
#include "pp/export/output.h"
#include "utils/trace/verbs.h"

enum {
	KEY_CPU = 256,
	KEY_DEPTH,
	KEY_MIN_TIME,
	KEY_SUMMARY,
	KEY_FORMAT,
};

struct request {
	struct report report;
	struct op_list inputs, selections, exclusions;
	struct op_cpus cpus;
	char *output;
	bool excludes, summary, help;
};

static const struct poptOption options[] = {
	{ "input", 'i', POPT_ARG_STRING, NULL, 'i', "the trace to read (trace.dat)", "FILE" },
	{ "filter", 'F', POPT_ARG_STRING, NULL, 'F', "show only these events",
	  "'EVENTS[: CONDITION]'" },
	{ "invert", 'v', POPT_ARG_NONE, NULL, 'v', "the filters after this hide events", NULL },
	{ "cpu", 0, POPT_ARG_STRING, NULL, KEY_CPU, "show only these CPUs", "LIST" },
	{ "nanoseconds", 't', POPT_ARG_NONE, NULL, 't', "print times in full", NULL },
	{ "no-plugins", 'N', POPT_ARG_NONE, NULL, 'N', "print events as the kernel does", NULL },
	{ "depth", 0, POPT_ARG_STRING, NULL, KEY_DEPTH, "show so many levels of calls", "N" },
	{ "min-time", 0, POPT_ARG_STRING, NULL, KEY_MIN_TIME,
	  "hide calls that are shorter, as in 50us", "TIME" },
	{ "summary", 0, POPT_ARG_NONE, NULL, KEY_SUMMARY, "sum up the calls of each function",
	  NULL },
	{ "format", 0, POPT_ARG_STRING, NULL, KEY_FORMAT, "text, html or trace-json", "FORMAT" },
	{ "output", 'o', POPT_ARG_STRING, NULL, 'o', "write to this file", "FILE" },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
	POPT_TABLEEND,
};

static int parse_format(const char *text, enum report_format *format, struct op_error *error)
{
	static const char *const names[] = { "text", "html", "trace-json" };

	for (*format = REPORT_TEXT; *format < OP_COUNT(names); ++*format)
		if (!strcmp(text, names[*format]))
			return 0;
	return op_fail(error, EINVAL, "--format takes text, html or trace-json, not \"%s\"", text);
}

/* trace-cmd takes colons for commas. */
static int parse_cpus(const char *text, struct op_cpus *cpus, struct op_error *error)
{
	op_auto_free char *list = strdup(text);

	if (!list)
		return op_fail_memory(error);
	for (char *at = list; (at = strchr(at, ':'));)
		*at = ',';
	if (!list[strspn(list, ",")])
		return op_fail(error, EINVAL, "--cpu needs a list such as 0-3,8");
	return op_cpus_parse(cpus, list, error);
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct request *request = context;
	struct report *report = &request->report;
	struct op_list *filters = request->excludes ? &request->exclusions : &request->selections;

	switch (key) {
	case 'i':
	case 'F':
		return op_list_add(key == 'i' ? &request->inputs : filters, value)
			       ? op_fail_memory(error)
			       : 0;
	case 'o':
		free(request->output);
		request->output = strdup(value);
		return request->output ? 0 : op_fail_memory(error);
	case KEY_CPU:
		return parse_cpus(value, &request->cpus, error);
	case KEY_DEPTH:
		return op_cli_number("--depth", value, 1, OP_MAX_CALL_DEPTH, &report->depth, error);
	case KEY_MIN_TIME:
		return op_cli_time("--min-time", value, &report->min_time, error);
	case KEY_FORMAT:
		return parse_format(value, &report->format, error);
	default:
		request->excludes |= key == 'v';
		request->summary |= key == KEY_SUMMARY;
		request->help |= key == 'h';
		report->full_times |= key == 't';
		report->no_plugins |= key == 'N';
		return 0;
	}
}

static const struct op_command_line command = { "optrace report", "[OPTION...] [FILE]", options,
						handle, false };

static int check_options(const struct request *request, struct op_error *error)
{
	const struct report *report = &request->report;

	if (request->inputs.len > 1)
		return op_fail(error, EINVAL, "a report reads one file, not both %s and %s",
			       request->inputs.at[0], request->inputs.at[1]);
	if (request->excludes && !request->exclusions.len)
		return op_fail(error, EINVAL,
			       "-v inverts the filters after it, and there are none");
	if (request->summary && (report->format || report->depth || report->min_time))
		return op_fail(error, EINVAL,
			       "--summary is a table of all selected calls, so it does not go with "
			       "--format, --depth or --min-time");
	if (report->format && !request->output && isatty(STDOUT_FILENO))
		return op_fail(error, EINVAL, "that format is not for a terminal; use -o FILE");
	return 0;
}

static int select_cpus(struct request *request, struct op_error *error)
{
	struct report *report = &request->report;
	uint32_t count = report->file.cpus;
	bool any = !request->cpus.len;

	op_vec_each(extent, &report->file.extents)
		count = OP_MAX(count, extent->cpu + 1);
	memset(report->hidden_cpus, !any, sizeof(report->hidden_cpus));
	op_vec_each(cpu, &request->cpus) {
		report->hidden_cpus[*cpu] = false;
		any |= *cpu < count;
	}
	if (!any)
		return op_fail(error, EINVAL,
			       "--cpu names none of the trace's CPUs, which are the first %" PRIu32,
			       count);
	return 0;
}

static int select_events(struct request *request, struct op_error *error)
{
	struct op_trace_filter *filter = &request->report.filter;

	filter->file = &request->report.file;
	op_vec_each(text, &request->selections)
		if (op_trace_filter_add(filter, *text, false, error))
			return -1;
	op_vec_each(text, &request->exclusions)
		if (op_trace_filter_add(filter, *text, true, error))
			return -1;
	return select_cpus(request, error);
}

static int write_view(struct request *request, FILE *out, struct op_error *error)
{
	struct report *report = &request->report;

	if (report->format)
		return report_timeline(report, out, error);
	return (request->summary ? report_summary : report_text)(report, out, error);
}

static int write_report(struct request *request, struct op_error *error)
{
	struct stat input, former;
	struct pp_output output;

	if (!request->output || !strcmp(request->output, "-")) {
		if (write_view(request, stdout, error))
			return -1;
		return fflush(stdout) || ferror(stdout)
			       ? op_fail_errno(error, "cannot write the report")
			       : 0;
	}
	if (!fstat(request->report.file.fd, &input) && !stat(request->output, &former) &&
	    input.st_dev == former.st_dev && input.st_ino == former.st_ino)
		return op_fail(error, EINVAL, "%s is the trace itself", request->output);
	if (pp_output_open(&output, request->output, error))
		return -1;
	return pp_output_close(&output, write_view(request, output.out, error), error);
}

static void print_caveat(void *context, const char *text)
{
	(void)context;
	op_warn("note: %s", text);
}

static void free_request(struct request *request)
{
	op_trace_filter_free(&request->report.filter);
	op_trace_close(&request->report.file);
	op_list_free(&request->inputs);
	op_list_free(&request->selections);
	op_list_free(&request->exclusions);
	op_cpus_free(&request->cpus);
	free(request->output);
}

int optrace_report(int argc, char **argv, int *status, struct op_error *error)
{
	OP_GUARD(free_request) struct request request = { .report.file.fd = -1 };
	struct op_trace_file *file = &request.report.file;

	if (op_cli_parse(&command, argc, argv, &request, &request.inputs, error))
		return -1;
	if (request.help) {
		op_cli_help(&command, stdout, true);
		return 0;
	}
	if (check_options(&request, error) ||
	    op_trace_open(file, request.inputs.len ? request.inputs.at[0] : "trace.dat", error) ||
	    select_events(&request, error) || write_report(&request, error))
		return -1;
	report_caveats(&request.report, print_caveat, NULL);
	*status = file->damages ? EXIT_FAILURE : EXIT_SUCCESS;
	return 0;
}
