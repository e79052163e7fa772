// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes a timeline from a script on standard input. Usage: make_timeline html|trace-json.
 * Each line has, separated by tabs: VERB TIME CPU TASK TASK_NAME NAME DETAILS. The verbs are the
 * functions of timeline.h. NAME is also a note's text and a loss's count.
 */
#include <string.h>

#include "libop/base/cli.h"
#include "pp/timeline/timeline.h"

static const char *field(char **rest)
{
	return *rest ? strsep(rest, "\t") : "";
}

static void obey(struct pp_timeline *timeline, char *rest)
{
	const char *verb = field(&rest);
	struct pp_when when;

	when.time = strtoull(field(&rest), NULL, 0);
	when.cpu = (uint32_t)strtoul(field(&rest), NULL, 0);
	when.task = (uint32_t)strtoul(field(&rest), NULL, 0);
	when.task_name = field(&rest);
	const char *name = field(&rest), *details = field(&rest);

	if (strcmp(verb, "note") == 0)
		pp_timeline_note(timeline, name);
	else if (strcmp(verb, "switch") == 0)
		pp_timeline_switch(timeline, &when);
	else if (strcmp(verb, "loss") == 0)
		pp_timeline_loss(timeline, &when, strtoull(name, NULL, 0));
	else if (strcmp(verb, "enter") == 0)
		pp_timeline_enter(timeline, &when, name, details);
	else if (strcmp(verb, "leave") == 0)
		pp_timeline_leave(timeline, &when, details);
	else if (strcmp(verb, "abandon") == 0)
		pp_timeline_abandon(timeline, &when);
	else
		pp_timeline_event(timeline, &when, name, details);
}

int main(int argc, char **argv)
{
	struct pp_timeline *timeline = pp_timeline_new("a script");
	bool page = argc > 1 && strcmp(argv[1], "html") == 0;
	op_auto_free char *line = NULL;
	struct op_error error;
	size_t size = 0;

	while (timeline && getline(&line, &size, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		obey(timeline, line);
	}
	int result = timeline ? pp_timeline_write(timeline,
						  page ? PP_TIMELINE_HTML : PP_TIMELINE_TRACE_JSON,
						  stdout, &error)
			      : op_fail_memory(&error);

	pp_timeline_free(timeline);
	return result ? op_cli_fail("make_timeline: ", &error, EXIT_FAILURE) : EXIT_SUCCESS;
}
