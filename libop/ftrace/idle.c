// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/idle.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/ftrace/catalog.h"

struct idle_value {
	const char *file, *value;
};

static const struct idle_value top_values[] = {
	{ "current_tracer", "nop" },
	{ "set_event", "" },
	{ "set_ftrace_filter", "" },
	{ "set_ftrace_notrace", "" },
	{ "set_ftrace_pid", "" },
	{ "set_ftrace_notrace_pid", "" },
	{ "set_event_pid", "" },
	{ "set_event_notrace_pid", "" },
	{ "function_profile_enabled", "0" },
};

static const struct idle_value graph_values[] = {
	{ "set_graph_function", "" },  { "set_graph_notrace", "" },
	{ "max_graph_depth", "0" },    { "tracing_thresh", "0" },
	{ "options/sleep-time", "1" }, { "options/funcgraph-irqs", "1" },
};

static int refuse(const char *file, const char *value, struct op_error *error)
{
	int length = (int)OP_MIN(strcspn(value, "\n"), 100);

	return op_fail(error, EBUSY,
		       "this needs the kernel's shared tracer, which someone else is using: %s/%s "
		       "has \"%.*s%s\"\nIf optrace left it so, \"optrace reset\" frees it.",
		       tracefs_tracing_dir(), file, length, value, value[length] ? "..." : "");
}

static int check_values(const struct idle_value *values, size_t count, struct op_error *error)
{
	for (const struct idle_value *idle = values; idle < values + count; idle++) {
		if (!tracefs_file_exists(NULL, idle->file))
			continue;
		op_auto_free char *value = op_ftrace_value(NULL, idle->file, error);

		if (!value)
			return -1;
		if (strcmp(value, idle->value) != 0)
			return refuse(idle->file, value, error);
	}
	return 0;
}

static int check_clock(struct op_error *error)
{
	op_auto_free char *clock = tracefs_get_clock(NULL);
	op_auto_list struct op_list clocks = { 0 };

	if (op_ftrace_clocks(&clocks, error))
		return -1;
	return clock && op_list_has(&clocks, clock) ? 0 : refuse("trace_clock", clock ?: "", error);
}

/* The CPUs' sizes differ if that file has no number, and one value could not restore them. */
static int check_sizes(struct op_error *error)
{
	op_auto_free char *size = op_ftrace_value(NULL, "buffer_size_kb", error);

	if (!size)
		return -1;
	return *size == 'X' ? refuse("buffer_size_kb", size, error) : 0;
}

int op_ftrace_check_top(unsigned cpus, struct op_error *error)
{
	struct op_ftrace_counts counts = { 0 };

	if (check_values(top_values, OP_COUNT(top_values), error) || check_clock(error) ||
	    check_sizes(error))
		return -1;
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		if (op_ftrace_count(NULL, cpu, &counts, NULL, error))
			return -1;
	if (!counts.waiting)
		return 0;
	return op_fail(error, EBUSY,
		       "this needs the kernel's shared tracer, and would erase someone's unread "
		       "events there (%" PRIu64 ")\nIf no one wants them: echo >%s/trace",
		       counts.waiting, tracefs_tracing_dir());
}

int op_ftrace_check_graph_settings(struct op_error *error)
{
	return check_values(graph_values, OP_COUNT(graph_values), error);
}

int op_ftrace_check_function_settings(struct op_error *error)
{
	return check_values(&(struct idle_value){ "options/func_stack_trace", "0" }, 1, error);
}

static int check_not_graph(const char *file, struct op_error *error)
{
	op_auto_free char *tracer = op_ftrace_value(NULL, file, error);

	return tracer && strcmp(tracer, "function_graph") == 0 ? refuse(file, tracer, error) : 0;
}

int op_ftrace_check_no_graph(struct op_error *error)
{
	op_auto_list struct op_list instances = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/instances", tracefs_tracing_dir());
	op_list_dir(AT_FDCWD, path, &instances);
	op_vec_each(name, &instances) {
		snprintf(path, sizeof(path), "instances/%s/current_tracer", *name);
		if (check_not_graph(path, error))
			return -1;
	}
	return check_not_graph("current_tracer", error);
}
