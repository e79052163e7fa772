// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/plan.h"

#include <signal.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/ftrace/catalog.h"

static void choices_free(struct op_ftrace_choices *choices)
{
	op_vec_each(choice, choices) {
		free(choice->name);
		free(choice->filter);
	}
	op_vec_free(choices);
}

static int choose(struct op_ftrace_choices *choices, const char *name, const char *filter,
		  struct op_error *error)
{
	struct op_ftrace_choice *choice = op_vec_add(choices);

	if (!choice || !(choice->name = strdup(name)))
		return op_fail_memory(error);
	choice->filter = filter ? strdup(filter) : NULL;
	return filter && !choice->filter ? op_fail_memory(error) : 0;
}

int op_ftrace_plan_event(struct op_ftrace_plan *plan, const char *pattern, bool excluded,
			 struct op_error *error)
{
	if (choose(&plan->events, pattern, NULL, error))
		return -1;
	plan->events.at[plan->events.len - 1].excluded = excluded;
	return 0;
}

int op_ftrace_plan_filter(struct op_ftrace_plan *plan, const char *filter, struct op_error *error)
{
	char **last = &plan->events.at[plan->events.len - 1].filter, *both;

	if ((*last ? asprintf(&both, "(%s) && (%s)", *last, filter)
		   : asprintf(&both, "%s", filter)) < 0)
		return op_fail_memory(error);
	free(*last);
	*last = both;
	return 0;
}

bool op_ftrace_plan_uses(const struct op_ftrace_plan *plan, const char *tracer)
{
	return plan->tracer && strcmp(plan->tracer, tracer) == 0;
}

bool op_ftrace_plan_has_functions(const struct op_ftrace_plan *plan)
{
	return op_ftrace_plan_uses(plan, "function") || op_ftrace_plan_uses(plan, "function_graph");
}

static const char *option_name(const char *option)
{
	return op_starts_with(option, "no") ? option + 2 : option;
}

const char *op_ftrace_plan_option(const struct op_ftrace_plan *plan, const char *name,
				  const char *usual)
{
	op_vec_each(option, &plan->options)
		if (strcmp(option_name(*option), name) == 0)
			usual = option_name(*option) == *option ? "1" : "0";
	return usual;
}

bool op_ftrace_plan_narrows_graphs(const struct op_ftrace_plan *plan)
{
	return plan->roots.len || plan->depth ||
	       *op_ftrace_plan_option(plan, "sleep-time", "1") == '0' ||
	       *op_ftrace_plan_option(plan, "funcgraph-irqs", "1") == '0';
}

static bool matches_any(const char *pattern, const struct op_list *events)
{
	op_vec_each(event, events)
		if (op_ftrace_event_matches(pattern, *event))
			return true;
	return false;
}

/* An event that several patterns match gets the last of their filters. */
static int resolve_events(struct op_ftrace_plan *plan, struct op_error *error)
{
	OP_GUARD(choices_free) struct op_ftrace_choices patterns = plan->events;
	op_auto_list struct op_list events = { 0 };

	plan->events = (struct op_ftrace_choices){ 0 };
	if (patterns.len && op_ftrace_events(&events, error))
		return -1;
	op_vec_each(pattern, &patterns)
		if (!plan->skip_unknown && !matches_any(pattern->name, &events))
			return op_ftrace_fail_event(pattern->name, &events, error);
	op_vec_each(event, &events) {
		const char *filter = NULL;
		bool wanted = false, excluded = false;

		op_vec_each(pattern, &patterns) {
			if (!op_ftrace_event_matches(pattern->name, *event))
				continue;
			wanted = true;
			excluded |= pattern->excluded;
			filter = pattern->filter ?: filter;
		}
		if (wanted && !excluded && choose(&plan->events, *event, filter, error))
			return -1;
	}
	if (plan->events.len || (plan->tracer && !op_ftrace_plan_uses(plan, "nop")))
		return 0;
	return op_fail(error, ENOENT, "there is nothing to trace; no event is left after -v or -i");
}

static int check_options(const struct op_ftrace_plan *plan, struct op_error *error)
{
	op_auto_list struct op_list known = { 0 };
	char text[200];

	if (plan->options.len && op_ftrace_options(&known, error))
		return -1;
	op_vec_each(option, &plan->options)
		if (!op_list_has(&known, option_name(*option)))
			return op_fail(
				error, EINVAL,
				"the option \"%s\" cannot be set. These can, and \"no\" before "
				"one turns it off: %s\nMost others shape only the kernel's own "
				"text, and not a recording.",
				*option, op_list_join(&known, text, sizeof(text)));
	return 0;
}

static int check_clock(const struct op_ftrace_plan *plan, struct op_error *error)
{
	op_auto_list struct op_list clocks = { 0 };
	char text[200];

	if (!plan->clock)
		return 0;
	if (op_ftrace_clocks(&clocks, error))
		return -1;
	if (op_list_has(&clocks, plan->clock))
		return 0;
	return op_fail(error, EINVAL, "\"%s\" is none of the clocks that count nanoseconds: %s",
		       plan->clock, op_list_join(&clocks, text, sizeof(text)));
}

static int check_tracer(const struct op_ftrace_plan *plan, struct op_error *error)
{
	op_auto_list struct op_list tracers = { 0 };
	char text[400];

	if (!plan->tracer)
		return 0;
	if (op_ftrace_tracers(NULL, &tracers, error))
		return -1;
	if (!op_list_has(&tracers, plan->tracer))
		return op_fail(error, ENOENT, "this kernel has no tracer \"%s\"; it has %s",
			       plan->tracer, op_list_join(&tracers, text, sizeof(text)));
	if (op_starts_with(plan->tracer, "wakeup") || op_ends_with(plan->tracer, "off"))
		return op_fail(
			error, EOPNOTSUPP,
			"%s keeps only its worst case, and gives no stream of events to record",
			plan->tracer);
	if (op_ftrace_plan_has_functions(plan) &&
	    op_read_number("/proc/sys/kernel/ftrace_enabled", 1) == 0)
		return op_fail(error, EPERM,
			       "the tracing of functions is switched off; "
			       "\"sysctl kernel.ftrace_enabled=1\" allows it");
	return 0;
}

static int resolve_cpus(struct op_ftrace_plan *plan, struct op_error *error)
{
	OP_GUARD(op_cpus_free) struct op_cpus present = { 0 };

	if (!plan->cpus.len)
		return op_cpus_listed(&plan->cpus, "present", error);
	if (op_cpus_listed(&present, "present", error))
		return -1;
	uint32_t last = present.at[present.len - 1];

	op_vec_each(cpu, &plan->cpus)
		if (*cpu > last)
			return op_fail(error, EINVAL, "there is no CPU %u; the last is CPU %u",
				       *cpu, last);
	return 0;
}

static int check_tasks(const struct op_ftrace_plan *plan, struct op_error *error)
{
	if (plan->tasks.len && !op_ftrace_shares_pids())
		return op_fail(
			error, EOPNOTSUPP,
			"tasks cannot be chosen from inside a PID namespace, since the tracer "
			"knows them by other numbers");
	op_vec_each(task, &plan->tasks)
		if (kill(*task, 0) && errno == ESRCH)
			return op_fail(error, ESRCH, "there is no task %d", *task);
	return 0;
}

int op_ftrace_plan_resolve(struct op_ftrace_plan *plan, struct op_error *error)
{
	if (check_tracer(plan, error) || resolve_cpus(plan, error) || check_tasks(plan, error) ||
	    check_options(plan, error) || check_clock(plan, error))
		return -1;
	return resolve_events(plan, error);
}

void op_ftrace_plan_free(struct op_ftrace_plan *plan)
{
	choices_free(&plan->events);
	free(plan->tracer);
	free(plan->clock);
	op_list_free(&plan->options);
	op_list_free(&plan->only);
	op_list_free(&plan->never);
	op_list_free(&plan->roots);
	op_cpus_free(&plan->cpus);
	op_vec_free(&plan->tasks);
}
