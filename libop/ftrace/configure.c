// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns a plan into settings. Their order matters, since they are undone in reverse: the tracer
 * comes after everything that narrows it, and so never runs without that.
 */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/ftrace/catalog.h"
#include "libop/ftrace/session.h"

#define GLOB_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_*?."
#define USUAL_BUFFER_KB 1408
/* How full a buffer is when its reader wakes. The rest is the reader's time to get a CPU. */
#define WAKING_PERCENT "20"

/* Changes within an instance need no note, as they go with it. */
static int note_was(struct op_ftrace_session *session, struct tracefs_instance *instance,
		    const char *file, const char *was, struct op_error *error)
{
	return instance ? 0 : op_journal_note(&session->journal, OP_JOURNAL_WAS, file, was, error);
}

static int note_left(struct op_ftrace_session *session, struct tracefs_instance *instance,
		     const char *file, struct op_error *error)
{
	if (instance)
		return 0;
	op_auto_free char *left = op_ftrace_value(NULL, file, error);

	return left ? op_journal_note(&session->journal, OP_JOURNAL_LEFT, file, left, error) : -1;
}

/* The text that brings a value back. Some files read otherwise than they are written. */
static const char *restoring_text(const char *file, char *value)
{
	char *expanded = strstr(value, "(expanded: ");

	if (op_ends_with(file, "/filter"))
		return strstr(value, "\nparse_error: ") ? "none" : value;
	if (strcmp(file, "trace_clock") == 0 && strchr(value, '['))
		value = strchr(value, '[') + 1;
	if (expanded)
		value = strchr(expanded, ' ') + 1;
	value[strcspn(value, ")*]")] = '\0';
	return value;
}

static int set_in(struct op_ftrace_session *session, struct tracefs_instance *instance,
		  const char *file, const char *value, struct op_error *error)
{
	op_auto_free char *was = op_ftrace_value(instance, file, error);

	if (!was)
		return -1;
	if (strcmp(was, value) == 0)
		return 0;
	bool no_filter = op_ends_with(file, "/filter") && strcmp(value, "none") == 0;

	if (note_was(session, instance, file, restoring_text(file, was), error) ||
	    op_ftrace_write(instance, file, no_filter ? "0" : value, error))
		return -1;
	return note_left(session, instance, file, error);
}

static int set(struct op_ftrace_session *session, const char *file, const char *value,
	       struct op_error *error)
{
	return set_in(session, session->instance, file, value, error);
}

/* An instance begins with the options of the top level, whatever someone has made of those. */
static int set_options(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
		       struct op_error *error)
{
	const char *children = plan->children ? "1" : "0";
	const struct {
		const char *file, *value;
	} options[] = {
		{ "options/overwrite", "1" }, /* or else no page would say where events are lost */
		{ "options/record-cmd", "1" },	       { "options/stacktrace", "0" },
		{ "options/userstacktrace", "0" },     { "options/event-fork", children },
		{ "options/function-fork", children }, { "buffer_percent", WAKING_PERCENT },
	};

	for (size_t i = 0; i < OP_COUNT(options); i++)
		if (tracefs_file_exists(session->instance, options[i].file) &&
		    set(session, options[i].file,
			op_ftrace_plan_option(plan, op_base_name(options[i].file),
					      options[i].value),
			error))
			return -1;
	return plan->clock ? set(session, "trace_clock", plan->clock, error) : 0;
}

/* Most kernels have one value of each for all instances, so it is noted at the top level. */
static int narrow_graphs(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
			 struct op_error *error)
{
	static const char *const files[] = { "options/sleep-time", "options/funcgraph-irqs" };
	char depth[24];

	for (size_t i = 0; i < OP_COUNT(files); i++) {
		if (*op_ftrace_plan_option(plan, op_base_name(files[i]), "1") == '1')
			continue;
		if (set_in(session, NULL, files[i], "0", error) ||
		    (tracefs_file_exists(session->instance, files[i]) &&
		     set(session, files[i], "0", error)))
			return -1;
	}
	snprintf(depth, sizeof(depth), "%" PRIu64, plan->depth);
	return plan->depth ? set_in(session, NULL, "max_graph_depth", depth, error) : 0;
}

static int set_size(struct op_ftrace_session *session, uint64_t kb, struct op_error *error)
{
	char text[24];

	if (!kb && session->instance)
		return 0;
	snprintf(text, sizeof(text), "%" PRIu64, kb ?: USUAL_BUFFER_KB);
	if (set(session, "buffer_size_kb", text, error) == 0)
		return 0;
	if (error->code == ENOMEM)
		op_error_set(error, ENOMEM, "there is no memory for %s KiB on each of %u CPUs",
			     text, session->cpus);
	return -1;
}

static int set_cpus(struct op_ftrace_session *session, const struct op_cpus *cpus,
		    struct op_error *error)
{
	uint32_t words[OP_MAX_CPUS / 32] = { 0 };
	op_auto_buf struct op_buf text = { 0 };

	op_vec_each(cpu, cpus)
		words[*cpu / 32] |= UINT32_C(1) << *cpu % 32;
	for (size_t i = (session->cpus + 31) / 32; i--;)
		op_buf_printf(&text, text.len ? ",%08x" : "%x", words[i]);
	const char *mask = op_buf_text(&text);

	return text.failed ? op_fail_memory(error) : set(session, "tracing_cpumask", mask, error);
}

/* Such a list grows and shrinks by itself, so the journal gets no value to compare with. */
static int list_tasks(struct op_ftrace_session *session, const char *file, const pid_t *tasks,
		      size_t count, struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 };

	for (size_t i = 0; i < count; i++)
		op_buf_printf(&text, "%d ", tasks[i]);
	const char *list = op_buf_text(&text);

	if (text.failed)
		return op_fail_memory(error);
	if (note_was(session, session->instance, file, "", error))
		return -1;
	return op_ftrace_write(session->instance, file, list, error);
}

static int set_tasks(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
		     const char *for_events, const char *for_functions, const pid_t *tasks,
		     size_t count, struct op_error *error)
{
	if (count && plan->events.len && list_tasks(session, for_events, tasks, count, error))
		return -1;
	if (count && op_ftrace_plan_has_functions(plan))
		return list_tasks(session, for_functions, tasks, count, error);
	return 0;
}

int op_ftrace_ignore_us(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
			struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };

	if (plan->tasks.len || !op_ftrace_shares_pids() ||
	    !tracefs_file_exists(session->instance, "set_event_notrace_pid"))
		return 0;
	if (op_list_dir(AT_FDCWD, "/proc/self/task", &names))
		return op_fail_errno(error, "cannot read /proc/self/task");
	op_auto_free pid_t *threads = calloc(names.len, sizeof(*threads));

	if (!threads)
		return op_fail_memory(error);
	for (size_t i = 0; i < names.len; i++)
		threads[i] = (pid_t)strtol(names.at[i], NULL, 10);
	return set_tasks(session, plan, "set_event_notrace_pid", "set_ftrace_notrace_pid", threads,
			 names.len, error);
}

/* The kernel takes globs, and GLOB:mod:MODULE. A leading digit it would take for an index. */
static bool is_glob(const char *pattern)
{
	const char *rest = pattern + strspn(pattern, GLOB_CHARACTERS);

	if (op_starts_with(rest, ":mod:"))
		rest += 5 + strspn(rest + 5, GLOB_CHARACTERS);
	return *pattern && !*rest && !strchr("0123456789", *pattern);
}

typedef int regex_fn(struct tracefs_instance *instance, const char *filter, const char *module,
		     unsigned flags);

static int add_functions(struct tracefs_instance *instance, const char *file, const char *pattern,
			 regex_fn *add_regex, struct op_error *error)
{
	if (is_glob(pattern)) {
		if (op_ftrace_append(instance, file, pattern, error) == 0)
			return 0;
		return error->code == EINVAL ? op_ftrace_fail_function(pattern, error) : -1;
	}
	if (!add_regex)
		return op_fail(error, EINVAL, "the root of a graph is a name or a glob, not \"%s\"",
			       pattern);
	if (strchr(pattern, ':') || add_regex(instance, pattern, NULL, 0))
		return op_ftrace_fail_function(pattern, error);
	return 0;
}

static int set_functions(struct op_ftrace_session *session, struct tracefs_instance *instance,
			 const char *file, const struct op_list *patterns, regex_fn *add_regex,
			 struct op_error *error)
{
	if (!patterns->len)
		return 0;
	if (note_was(session, instance, file, "", error))
		return -1;
	op_vec_each(pattern, patterns)
		if (add_functions(instance, file, *pattern, add_regex, error))
			return -1;
	return note_left(session, instance, file, error);
}

static int leave_out(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
		     struct op_error *error)
{
	static const char file[] = "set_ftrace_notrace";
	struct tracefs_instance *instance = session->instance;

	if (!plan->never.len && !plan->needless)
		return 0;
	if (note_was(session, instance, file, "", error))
		return -1;
	op_vec_each(pattern, &plan->never)
		if (add_functions(instance, file, *pattern, tracefs_function_notrace, error))
			return -1;
	for (const char *const *glob = plan->needless; glob && *glob; glob++)
		if (op_ftrace_append(instance, file, *glob, error) && error->code != EINVAL)
			return -1;
	return note_left(session, instance, file, error);
}

static int set_tracer(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
		      struct op_error *error)
{
	struct tracefs_instance *instance = session->instance;

	if (!plan->tracer)
		return 0;
	if (set_functions(session, instance, "set_ftrace_filter", &plan->only,
			  tracefs_function_filter, error) ||
	    leave_out(session, plan, error) ||
	    set_functions(session, NULL, "set_graph_function", &plan->roots, NULL, error) ||
	    narrow_graphs(session, plan, error))
		return -1;
	if (set(session, "current_tracer", plan->tracer, error) == 0)
		return 0;
	if (error->code == EBUSY)
		op_error_append(error, ". Someone else is using that tracer, or reading its pipe.");
	return -1;
}

static int set_event(struct op_ftrace_session *session, const struct op_ftrace_choice *event,
		     struct op_error *error)
{
	char file[PATH_MAX];

	op_ftrace_event_file(event->name, "filter", file, sizeof(file));
	if ((event->filter || !session->instance) &&
	    set(session, file, event->filter ?: "none", error)) {
		if (!event->filter || error->code == ENOSPC)
			return -1;
		return op_ftrace_fail_filter(session->instance, event->name, event->filter, error);
	}
	return set(session, op_ftrace_event_file(event->name, "enable", file, sizeof(file)), "1",
		   error);
}

int op_ftrace_configure(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
			struct op_error *error)
{
	op_auto_free char *was_on = op_ftrace_value(session->instance, "tracing_on", error);

	if (!was_on || note_was(session, session->instance, "tracing_on", was_on, error) ||
	    op_ftrace_switch(session, false, error) || set_options(session, plan, error) ||
	    set_size(session, plan->buffer_kb, error) || set_cpus(session, &plan->cpus, error) ||
	    set_tasks(session, plan, "set_event_pid", "set_ftrace_pid", plan->tasks.at,
		      plan->tasks.len, error) ||
	    set_tracer(session, plan, error))
		return -1;
	op_vec_each(event, &plan->events)
		if (set_event(session, event, error))
			return -1;
	return 0;
}
