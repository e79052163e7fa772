// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace list: the events, tracers and functions that the kernel has. */
#include <fnmatch.h>
#include <limits.h>
#include <regex.h>
#include <string.h>

#include "libop/base/cli.h"
#include "libop/ftrace/catalog.h"
#include "utils/trace/verbs.h"

struct request {
	bool events, tracers, functions, formats, systems, clocks, options, help;
	struct op_list patterns; /* one at most */
};

static const struct poptOption options[] = {
	{ NULL, 'e', POPT_ARG_NONE, NULL, 'e', "the events", NULL },
	{ NULL, 'F', POPT_ARG_NONE, NULL, 'F', "with -e: their fields and formats too", NULL },
	{ NULL, 's', POPT_ARG_NONE, NULL, 's', "the subsystems of events", NULL },
	{ NULL, 't', POPT_ARG_NONE, NULL, 't', "the tracers", NULL },
	{ NULL, 'p', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 't', NULL, NULL },
	{ NULL, 'f', POPT_ARG_NONE, NULL, 'f', "the functions that can be traced", NULL },
	{ NULL, 'C', POPT_ARG_NONE, NULL, 'C', "the clocks for record -C", NULL },
	{ NULL, 'o', POPT_ARG_NONE, NULL, 'o', "the options for record -O", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
	POPT_TABLEEND
};

static void request_free(struct request *request)
{
	op_list_free(&request->patterns);
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct request *request = context;

	(void)value, (void)error;
	request->events |= key == 'e' || key == 'F';
	request->formats |= key == 'F';
	request->systems |= key == 's';
	request->clocks |= key == 'C';
	request->options |= key == 'o';
	request->tracers |= key == 't';
	request->functions |= key == 'f';
	request->help |= key == 'h';
	return 0;
}

static const struct op_command_line command = {
	.name = "optrace list",
	.synopsis = "[OPTION...] [PATTERN]",
	.options = options,
	.handle = handle,
};

static bool matches_text(const char *glob, const regex_t *regex, const char *text)
{
	return regexec(regex, text, 0, NULL, 0) == 0 || fnmatch(glob, text, 0) == 0;
}

/* A name is also tried without its subsystem or module, so that a pattern can match all of it. */
static bool matches(const char *glob, const regex_t *regex, const char *name)
{
	const char *colon = strchr(name, ':'), *start = colon ? colon + 1 : name;
	char bare[512];

	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(start, " "), start);
	return matches_text(glob, regex, name) || matches_text(glob, regex, bare);
}

/* An event may have gone with its module by now, and a function has no format. */
static void print_format(const char *event)
{
	op_auto_buf struct op_buf text = { 0 };
	struct op_error ignored;
	char file[PATH_MAX];

	if (op_ftrace_read(NULL, op_ftrace_event_file(event, "format", file, sizeof(file)), &text,
			   &ignored) == 0)
		puts(op_buf_text(&text));
}

static int print_matches(const struct op_list *names, const struct request *request,
			 struct op_error *error)
{
	const char *pattern = request->patterns.len ? request->patterns.at[0] : NULL;
	bool found = false;
	char reason[200];
	regex_t regex;
	int code = pattern ? regcomp(&regex, pattern, REG_ICASE | REG_NOSUB) : 0;

	if (code) {
		regerror(code, &regex, reason, sizeof(reason));
		return op_fail(error, EINVAL, "\"%s\" is no regular expression: %s", pattern,
			       reason);
	}
	op_vec_each(name, names) {
		if (pattern && !matches(pattern, &regex, *name))
			continue;
		puts(*name);
		if (request->formats)
			print_format(*name);
		found = true;
	}
	if (!pattern)
		return 0;
	regfree(&regex);
	return found ? 0
		     : op_fail(error, ENOENT, "none of %zu matches \"%s\"", names->len, pattern);
}

static int list_systems(struct op_list *names, struct op_error *error)
{
	if (op_ftrace_events(names, error))
		return -1;
	op_vec_each(name, names)
		(*name)[strcspn(*name, ":")] = '\0';
	op_list_sort(names);
	return 0;
}

static int print_names(const struct request *request, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };

	if ((request->systems && list_systems(&names, error)) ||
	    (request->events && op_ftrace_events(&names, error)) ||
	    (request->clocks && op_ftrace_clocks(&names, error)) ||
	    (request->options && op_ftrace_options(&names, error)) ||
	    (request->functions && op_ftrace_functions(&names, error)))
		return -1;
	return print_matches(&names, request, error);
}

static int print_tracers(struct op_error *error)
{
	op_auto_free char *tracers = op_ftrace_value(NULL, "available_tracers", error);

	if (!tracers)
		return -1;
	puts(tracers);
	return 0;
}

static int print_overview(struct request *request, struct op_error *error)
{
	request->events = true;
	puts("events:");
	if (print_names(request, error))
		return -1;
	puts("\ntracers:");
	return print_tracers(error);
}

static int print(struct request *request, struct op_error *error)
{
	bool has_names = request->events || request->functions || request->systems ||
			 request->clocks || request->options;

	if (request->patterns.len > (has_names ? 1 : 0))
		return op_fail(error, EINVAL,
			       "list takes one pattern at most, as in: list -e sched");
	if (op_ftrace_mount(error))
		return -1;
	if (!has_names && !request->tracers)
		return print_overview(request, error);
	if (has_names && print_names(request, error))
		return -1;
	return request->tracers ? print_tracers(error) : 0;
}

int optrace_list(int argc, char **argv, int *status, struct op_error *error)
{
	OP_GUARD(request_free) struct request request = { 0 };

	*status = EXIT_SUCCESS;
	if (op_cli_parse(&command, argc, argv, &request, &request.patterns, error))
		return -1;
	if (request.help)
		op_cli_help(&command, stdout, true);
	else if (print(&request, error))
		return -1;
	return fflush(stdout) || ferror(stdout) ? op_fail_errno(error, "cannot write the list") : 0;
}
