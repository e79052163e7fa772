// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/count/options.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/cli.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

#define DEFAULT_EVENTS                                                                             \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

enum {
	JSON = 256,
	INTERVAL_STEP = 100 /* milliseconds */
};

static const struct poptOption table[] = {
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e', "count these events; ophelp lists them",
	  "LIST" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "count on the whole machine", NULL },
	{ "cpu-list", 'C', POPT_ARG_STRING, NULL, 'C', "count on these CPUs, such as 0-3,8",
	  "CPUS" },
	{ "process-list", 'p', POPT_ARG_STRING, NULL, 'p', "count in these running processes",
	  "PIDS" },
	{ "thread-list", 'r', POPT_ARG_STRING, NULL, 'r', "count in these running threads",
	  "TIDS" },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "show each CPU apart", NULL },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "show each thread of -p or -r apart",
	  NULL },
	{ "time-interval", 'i', POPT_ARG_STRING, NULL, 'i',
	  "print every MS milliseconds, at most N times", "MS[:N]" },
	{ "brief-format", 'b', POPT_ARG_NONE, NULL, 'b', "print comma-separated values", NULL },
	{ "json", 0, POPT_ARG_NONE, NULL, JSON, "print a line of JSON for each report", NULL },
	{ "output-file", 'f', POPT_ARG_STRING, NULL, 'f', "write the counts to this file", "FILE" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, 'V', "print how each event is encoded", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "print this help", NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, 'u', "print the usage line", NULL },
	POPT_TABLEEND
};

static op_option_fn handle;

static const struct op_command_line command_line = {
	.name = "ocount",
	.synopsis = "[options] [-s | -C CPUS | -p PIDS | -r TIDS] [command [args]]",
	.options = table,
	.handle = handle,
	.stop_at_operand = true,
};

static int fail_usage(struct op_error *error)
{
	return op_fail(error, EINVAL,
		       "Name a command, or one of -s, -C, -p and -r.\nusage: ocount %s",
		       command_line.synopsis);
}

static int set_scope(struct count_options *options, enum count_scope scope, struct op_error *error)
{
	if (options->scope != COUNT_COMMAND && options->scope != scope)
		return fail_usage(error);
	options->scope = scope;
	return 0;
}

static int set_layout(struct count_options *options, enum count_layout layout,
		      struct op_error *error)
{
	if (options->layout != COUNT_TABLE && options->layout != layout)
		return op_fail(error, EINVAL, "--brief-format and --json exclude each other");
	options->layout = layout;
	return 0;
}

static int take_ids(struct count_options *options, const char *text, struct op_error *error)
{
	bool threads = options->scope == COUNT_THREADS;
	op_auto_list struct op_list words = { 0 };
	uint64_t id;

	if (op_list_split(&words, text) || (!words.len && op_list_add(&words, "")))
		return op_fail_memory(error);
	op_vec_each(word, &words) {
		if (op_cli_number(threads ? "--thread-list" : "--process-list", *word, 1, INT32_MAX,
				  &id, error))
			return -1;
		uint32_t process = op_proc_process_of((uint32_t)id);

		if (!process)
			return op_fail(error, ESRCH, "there is no %s %s; `ps -eL` lists them",
				       threads ? "thread" : "process", *word);
		if (op_vec_push(&options->ids, threads ? (uint32_t)id : process))
			return op_fail_memory(error);
	}
	return 0;
}

static int take_interval(struct count_options *options, const char *text, struct op_error *error)
{
	op_auto_free char *copy = strdup(text);
	char *limit = copy;
	uint64_t asked;

	if (!copy)
		return op_fail_memory(error);
	if (op_cli_number("--time-interval", strsep(&limit, ":"), 1, UINT32_MAX, &asked, error) ||
	    (limit && op_cli_number("the N of --time-interval", limit, 1, UINT32_MAX,
				    &options->interval_limit, error)))
		return -1;
	uint64_t steps = OP_MAX((asked + INTERVAL_STEP / 2) / INTERVAL_STEP, 1);

	if (steps * INTERVAL_STEP != asked)
		op_warn("note: the interval is rounded to %" PRIu64 " ms.", steps * INTERVAL_STEP);
	options->interval = steps * INTERVAL_STEP * OP_MILLISECOND;
	return 0;
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct count_options *options = context;

	switch (key) {
	case 'e':
		return op_events_parse_counted(&options->events, value, error);
	case 's':
		return set_scope(options, COUNT_MACHINE, error);
	case 'C':
		return set_scope(options, COUNT_CPUS, error)
			       ?: op_cpus_parse(&options->cpus, value, error);
	case 'p':
	case 'r':
		return set_scope(options, key == 'p' ? COUNT_PROCESSES : COUNT_THREADS, error)
			       ?: take_ids(options, value, error);
	case 'i':
		return take_interval(options, value, error);
	case 'b':
	case JSON:
		return set_layout(options, key == JSON ? COUNT_JSON : COUNT_BRIEF, error);
	case 'f':
		free(options->output);
		options->output = strdup(value);
		return options->output ? 0 : op_fail_memory(error);
	case 'c':
		options->separate_cpu = true;
		break;
	case 't':
		options->separate_thread = true;
		break;
	case 'V':
		options->verbose = true;
		break;
	case 'v':
		op_cli_version(command_line.name);
		options->finished = true;
		break;
	default:
		op_cli_help(&command_line, stdout, key == 'h');
		options->finished = true;
		break;
	}
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* What is named twice must not be counted twice. */
static void sort_distinct(uint32_t *ids, size_t *count)
{
	size_t kept = 0;

	if (*count)
		qsort(ids, *count, sizeof(*ids), compare_ids);
	for (size_t i = 0; i < *count; i++)
		if (!kept || ids[i] != ids[kept - 1])
			ids[kept++] = ids[i];
	*count = kept;
}

static int check_cpus(struct count_options *options, struct op_error *error)
{
	struct op_cpus online = { 0 };

	if (options->scope != COUNT_CPUS)
		return op_cpus_online(&options->cpus, error);
	sort_distinct(options->cpus.at, &options->cpus.len);
	int result = options->cpus.len
			     ? op_cpus_online(&online, error)
			     : op_fail(error, EINVAL, "--cpu-list needs CPUs, such as 0-3,8");

	op_vec_each(cpu, &options->cpus)
		if (!result && (!online.len ||
				!bsearch(cpu, online.at, online.len, sizeof(*cpu), compare_ids)))
			result = op_fail(error, ENODEV,
					 "CPU %u is not online; lscpu lists those that are", *cpu);
	op_vec_free(&online);
	return result;
}

static int check_events(struct count_options *options, struct op_error *error)
{
	const char *defaults = count_follows_tasks(options) ? "task-clock," DEFAULT_EVENTS
							    : "cpu-clock," DEFAULT_EVENTS;

	if (!options->events.len && op_events_parse_counted(&options->events, defaults, error))
		return -1;
	op_vec_each(spec, &options->events) {
		if (op_event_is_nmi_timer(spec))
			return op_fail(error, EINVAL,
				       "NMI_TIMER is a way to sample and cannot be counted; "
				       "cpu-clock counts time");
		if (spec->type->in_nanoseconds && !(spec->kernel && spec->user)) {
			op_warn("note: %s counts the time in the kernel and in user code together.",
				spec->type->name);
			spec->kernel = spec->user = true;
		}
		if (spec->type->whole_machine && count_follows_tasks(options))
			return op_fail(error, EINVAL,
				       "%s belongs to no process; count it with --system-wide",
				       spec->type->name);
	}
	return 0;
}

int count_options_parse(struct count_options *options, int argc, char **argv,
			struct op_error *error)
{
	if (op_cli_parse(&command_line, argc, argv, options, &options->command, error))
		return -1;
	if (options->finished)
		return 0;
	if (options->scope == COUNT_COMMAND && !options->command.len)
		return fail_usage(error);
	if (options->separate_thread && !options->ids.len)
		return op_fail(error, EINVAL,
			       "--separate-thread needs --process-list or --thread-list");
	if (options->separate_thread && options->separate_cpu)
		return op_fail(error, EINVAL,
			       "--separate-thread and --separate-cpu exclude each other");
	sort_distinct(options->ids.at, &options->ids.len);
	/* exec wants a NULL after the last word. */
	if (op_vec_push(&options->command, NULL))
		return op_fail_memory(error);
	options->command.len--;
	return check_cpus(options, error) ?: check_events(options, error);
}

void count_options_free(struct count_options *options)
{
	op_vec_free(&options->ids);
	op_vec_free(&options->cpus);
	op_vec_free(&options->events);
	op_list_free(&options->command);
	free(options->output);
}
