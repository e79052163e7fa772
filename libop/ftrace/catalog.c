// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/catalog.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "libop/base/nearest.h"

int op_ftrace_events(struct op_list *names, struct op_error *error)
{
	return op_ftrace_lines(NULL, "available_events", names, error);
}

int op_ftrace_functions(struct op_list *names, struct op_error *error)
{
	op_auto_list struct op_list all = { 0 };

	if (!tracefs_file_exists(NULL, "available_filter_functions"))
		return op_fail(error, EOPNOTSUPP,
			       "this kernel traces no functions by name (CONFIG_DYNAMIC_FTRACE)");
	if (op_ftrace_lines(NULL, "available_filter_functions", &all, error))
		return -1;
	op_vec_each(name, &all)
		if (!op_starts_with(*name, "__ftrace_invalid_address") && op_list_add(names, *name))
			return op_fail_memory(error);
	return 0;
}

int op_ftrace_tracers(struct tracefs_instance *instance, struct op_list *names,
		      struct op_error *error)
{
	op_auto_free char *text = op_ftrace_value(instance, "available_tracers", error);

	if (!text)
		return -1;
	return op_ftrace_split(text, " ", names) ? op_fail_memory(error) : 0;
}

int op_ftrace_clocks(struct op_list *names, struct op_error *error)
{
	static const char *const wanted[] = { "local",	  "global", "perf", "mono",
					      "mono_raw", "boot",   "tai" };
	op_auto_free char *text = op_ftrace_value(NULL, "trace_clock", error);
	op_auto_list struct op_list all = { 0 };

	if (!text)
		return -1;
	if (op_ftrace_split(text, " []", &all))
		return op_fail_memory(error);
	for (size_t i = 0; i < OP_COUNT(wanted); i++)
		if (op_list_has(&all, wanted[i]) && op_list_add(names, wanted[i]))
			return op_fail_memory(error);
	return 0;
}

int op_ftrace_options(struct op_list *names, struct op_error *error)
{
	static const char *const files[] = {
		"options/stacktrace",	 "options/userstacktrace", "options/event-fork",
		"options/function-fork", "options/sleep-time",	   "options/funcgraph-irqs",
	};

	for (size_t i = 0; i < OP_COUNT(files); i++)
		if (tracefs_file_exists(NULL, files[i]) &&
		    op_list_add(names, op_base_name(files[i])))
			return op_fail_memory(error);
	return 0;
}

/* Copies what precedes the separator, and returns what follows it, or NULL if there is none. */
static const char *split_name(const char *name, char *system, size_t size)
{
	int length = (int)strcspn(name, ":/");

	snprintf(system, size, "%.*s", length, name);
	return name[length] ? name + length + 1 : NULL;
}

static bool matches(const char *glob, const char *name)
{
	return fnmatch(glob, name, 0) == 0;
}

bool op_ftrace_event_matches(const char *pattern, const char *event)
{
	char system[NAME_MAX + 1], systems[NAME_MAX + 1];
	const char *name = split_name(event, system, sizeof(system)) ?: "";
	const char *names = split_name(pattern, systems, sizeof(systems));

	if (!names)
		return strcmp(pattern, "all") == 0 || matches(pattern, system) ||
		       matches(pattern, name);
	return matches(*systems ? systems : "*", system) && matches(*names ? names : "*", name);
}

const char *op_ftrace_event_file(const char *event, const char *file, char *to, size_t size)
{
	char system[NAME_MAX + 1];
	const char *name = split_name(event, system, sizeof(system));

	snprintf(to, size, "events/%s/%s/%s", system, name ?: "", file);
	return to;
}

static void suggest(struct op_nearest *nearest, struct op_error *error)
{
	char text[300];

	op_list_sort(&nearest->names);
	if (nearest->names.len)
		op_error_append(error, "\nNear matches: %s",
				op_list_join(&nearest->names, text, sizeof(text)));
	op_list_free(&nearest->names);
}

int op_ftrace_fail_event(const char *pattern, const struct op_list *events, struct op_error *error)
{
	op_auto_list struct op_list systems = { 0 }, siblings = { 0 };
	char wanted[NAME_MAX + 1], system[NAME_MAX + 1], text[1400];
	bool qualified = split_name(pattern, wanted, sizeof(wanted));
	struct op_nearest nearest = op_nearest_to(pattern);

	op_vec_each(event, events) {
		const char *name = split_name(*event, system, sizeof(system)) ?: "";

		op_nearest_consider(&nearest, *event, qualified ? *event : name);
		if (!qualified)
			op_nearest_consider(&nearest, system, system);
		op_list_add(&systems, system);
		if (strcmp(system, wanted) == 0)
			op_list_add(&siblings, name);
	}
	op_list_sort(&systems);
	op_list_sort(&siblings);
	op_error_set(error, ENOENT,
		     "no event matches \"%s\"; \"optrace list -e\" lists them. Those of a module "
		     "appear once it is loaded, and -i goes on without them.",
		     pattern);
	suggest(&nearest, error);
	op_error_append(error, "\n%s: %s", siblings.len ? "That subsystem has" : "Subsystems",
			op_list_join(siblings.len ? &siblings : &systems, text, sizeof(text)));
	return -1;
}

int op_ftrace_fail_function(const char *pattern, struct op_error *error)
{
	op_auto_list struct op_list functions = { 0 };
	struct op_nearest nearest = op_nearest_to(pattern);

	if (op_ftrace_functions(&functions, error))
		return -1;
	op_vec_each(function, &functions) {
		(*function)[strcspn(*function, " ")] = '\0';
		op_nearest_consider(&nearest, *function, *function);
	}
	op_error_set(error, ENOENT,
		     "no function that can be traced matches \"%s\"; \"optrace list -f\" lists all "
		     "%zu. Inlined ones are not among them.",
		     pattern, functions.len);
	suggest(&nearest, error);
	return -1;
}

/* A field's line is like "\tfield:char comm[16];\toffset:8;...". */
static void list_fields(struct tracefs_instance *instance, const char *event,
			struct op_list *fields)
{
	op_auto_list struct op_list lines = { 0 };
	struct op_error ignored;
	char file[PATH_MAX];

	op_ftrace_lines(instance, op_ftrace_event_file(event, "format", file, sizeof(file)), &lines,
			&ignored);
	op_vec_each(line, &lines) {
		if (!op_starts_with(*line, "\tfield:"))
			continue;
		(*line)[strcspn(*line, ";")] = '\0';
		if (op_ends_with(*line, "]") && strchr(*line, '['))
			*strrchr(*line, '[') = '\0';
		const char *blank = strrchr(*line, ' ');

		if (blank)
			op_list_add(fields, blank + 1);
	}
}

int op_ftrace_fail_filter(struct tracefs_instance *instance, const char *event, const char *filter,
			  struct op_error *error)
{
	static const char label[] = "parse_error: ";
	op_auto_list struct op_list lines = { 0 }, fields = { 0 };
	const char *reason = strerror(EINVAL);
	char text[PATH_MAX];

	op_ftrace_lines(instance, op_ftrace_event_file(event, "filter", text, sizeof(text)), &lines,
			error);
	op_vec_each(line, &lines)
		if (op_starts_with(*line, label))
			reason = *line + strlen(label);
	list_fields(instance, event, &fields);
	return op_fail(error, EINVAL, "%s does not take the filter \"%s\": %s\nIts fields: %s",
		       event, filter, reason, op_list_join(&fields, text, 1000));
}
