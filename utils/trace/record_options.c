// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/trace/record_options.h"

#include <limits.h>
#include <string.h>

#include "utils/trace/record_refusals.h"

/* The kernel counts a buffer's bytes in a long. */
#define MAX_BUFFER_KB ((uint64_t)LONG_MAX >> 10)

enum {
	KEY_DEPTH = 256,
	KEY_NEEDLESS,
};

static const struct poptOption plan_options[] = {
	{ NULL, 'e', POPT_ARG_STRING, NULL, 'e', "an event, a subsystem, a glob, or all", "EVENT" },
	{ NULL, 'f', POPT_ARG_STRING, NULL, 'f', "a filter for the -e before it", "FILTER" },
	{ NULL, 'v', POPT_ARG_NONE, NULL, 'v', "leave out the events of each later -e", NULL },
	{ NULL, 'i', POPT_ARG_NONE, NULL, 'i', "skip events that this kernel lacks", NULL },
	{ NULL, 'T', POPT_ARG_NONE, NULL, 'T', "record the kernel's stack with each event", NULL },
	{ NULL, 'p', POPT_ARG_STRING, NULL, 'p', "a tracer, such as function_graph", "TRACER" },
	{ NULL, 'l', POPT_ARG_STRING, NULL, 'l', "trace only these functions", "PATTERN" },
	{ NULL, 'n', POPT_ARG_STRING, NULL, 'n', "never trace these functions", "PATTERN" },
	{ NULL, 'g', POPT_ARG_STRING, NULL, 'g', "graph these and what they call", "GLOB" },
	{ "max-graph-depth", 0, POPT_ARG_STRING, NULL, KEY_DEPTH, "graph only so deep", "N" },
	{ NULL, 'M', POPT_ARG_STRING, NULL, 'M', "only these CPUs, in hexadecimal", "MASK" },
	{ NULL, 'F', POPT_ARG_NONE, NULL, 'F', "only the command", NULL },
	{ NULL, 'P', POPT_ARG_STRING, NULL, 'P', "only these tasks", "PIDS" },
	{ NULL, 'c', POPT_ARG_NONE, NULL, 'c', "with -F or -P: new threads and children too",
	  NULL },
	{ NULL, 'b', POPT_ARG_STRING, NULL, 'b', "each CPU's buffer (default: 1408)", "KIB" },
	{ NULL, 'C', POPT_ARG_STRING, NULL, 'C', "the clock, such as mono", "CLOCK" },
	{ NULL, 'O', POPT_ARG_STRING, NULL, 'O', "an option from \"optrace list -o\"", "[no]NAME" },
	{ "quiet", 'q', POPT_ARG_NONE, NULL, 'q', "tell only of errors and losses", NULL },
	/* What these ask of trace-cmd is so in any case. */
	{ NULL, 'a', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, KEY_NEEDLESS, NULL, NULL },
	{ NULL, 'd', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, KEY_NEEDLESS, NULL, NULL },
	{ NULL, 's', POPT_ARG_STRING | POPT_ARGFLAG_DOC_HIDDEN, NULL, 's', NULL, NULL },
	POPT_TABLEEND
};

static const struct poptOption file_options[] = { { NULL, 'o', POPT_ARG_STRING, NULL, 'o',
						    "write here (default: trace.dat)", "FILE" },
						  POPT_TABLEEND };

static const struct poptOption network_options[] = {
	{ NULL, 'N', POPT_ARG_STRING, NULL, 'N', "send to a listener instead", "HOST:PORT" },
	{ NULL, 't', POPT_ARG_NONE, NULL, 't', "with -N: over TCP, and not UDP", NULL },
	POPT_TABLEEND
};

static const struct poptOption no_options[] = { POPT_TABLEEND };

static int set_once(char **text, int key, const char *value, struct op_error *error)
{
	if (*text)
		return op_fail(error, EINVAL, "-%c can be given only once", key);
	*text = strdup(value);
	return *text ? 0 : op_fail_memory(error);
}

/* Commas may part the digits, as in the kernel's own masks. */
static int set_mask(struct op_cpus *cpus, const char *text, struct op_error *error)
{
	const char *digits = text + (strncasecmp(text, "0x", 2) ? 0 : 2);
	bool valid = !digits[strspn(digits, "0123456789abcdefABCDEF,")];
	uint32_t cpu = 0;

	op_cpus_free(cpus);
	if (strcmp(text, "-1") == 0)
		return 0;
	for (size_t i = strlen(digits); valid && i--;) {
		unsigned long bits = strtoul((char[]){ digits[i], '\0' }, NULL, 16);

		for (unsigned bit = 0; bit < 4 && digits[i] != ','; bit++, cpu++)
			if (bits >> bit & 1 && op_vec_push(cpus, cpu))
				return op_fail_memory(error);
	}
	if (cpus->len)
		return 0;
	return op_fail(error, EINVAL, "-M needs a hexadecimal mask of some CPUs, or -1, not \"%s\"",
		       text);
}

static int add_tasks(struct op_ftrace_plan *plan, const char *text, struct op_error *error)
{
	op_auto_list struct op_list words = { 0 };
	uint64_t task;

	if (op_list_split(&words, text) || (!words.len && op_list_add(&words, text)))
		return op_fail_memory(error);
	op_vec_each(word, &words) {
		if (op_cli_number("-P", *word, 1, INT_MAX, &task, error))
			return -1;
		if (op_vec_push(&plan->tasks, (pid_t)task))
			return op_fail_memory(error);
	}
	return 0;
}

static int add_pattern(struct op_list *patterns, const char *value, struct op_error *error)
{
	return op_list_add(patterns, value) ? op_fail_memory(error) : 0;
}

static int handle_value(struct record_options *options, int key, const char *value,
			struct op_error *error)
{
	struct op_ftrace_plan *plan = &options->plan;
	uint64_t ignored;

	if (key == KEY_DEPTH)
		return op_cli_number("--max-graph-depth", value, 0, INT_MAX, &plan->depth, error);
	if (!*value)
		return op_fail(error, EINVAL, "-%c needs a value", key);
	switch (key) {
	case 'e':
		return op_ftrace_plan_event(plan, value, options->excluding, error);
	case 'f':
		if (!plan->events.len || options->excluding)
			return op_fail(error, EINVAL,
				       "-f must follow the -e that it is for, and precede any -v");
		return op_ftrace_plan_filter(plan, value, error);
	case 'p':
		return set_once(&plan->tracer, key, value, error);
	case 'l':
		return add_pattern(&plan->only, value, error);
	case 'n':
		return add_pattern(&plan->never, value, error);
	case 'g':
		return add_pattern(&plan->roots, value, error);
	case 'M':
		return set_mask(&plan->cpus, value, error);
	case 'P':
		return add_tasks(plan, value, error);
	case 'b':
		return op_cli_number("-b", value, 1, MAX_BUFFER_KB, &plan->buffer_kb, error);
	case 'C':
		return set_once(&plan->clock, key, value, error);
	case 'O':
		return add_pattern(&plan->options, value, error);
	case 's':
		return op_cli_number("-s", value, 0, INT_MAX, &ignored, error);
	case 'o':
		return set_once(&options->output, key, value, error);
	default:
		return set_once(&options->address, key, value, error);
	}
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct record_options *options = context;

	if (key >= RECORD_FIRST_REFUSAL)
		return record_refuse(key, error);
	if (key == 'T')
		return add_pattern(&options->plan.options, "stacktrace", error);
	options->excluding |= key == 'v';
	options->plan.skip_unknown |= key == 'i';
	options->quiet |= key == 'q';
	options->only_command |= key == 'F';
	options->plan.children |= key == 'c';
	options->tcp |= key == 't';
	options->finished |= key == 'h';
	return value ? handle_value(options, key, value, error) : 0;
}

static const char *find_conflict(const struct record_options *options)
{
	const struct op_ftrace_plan *plan = &options->plan;
	bool has_tasks = options->only_command || plan->tasks.len;
	bool has_tracer = plan->tracer && !op_ftrace_plan_uses(plan, "nop");

	if (!plan->events.len && !has_tracer)
		return "there is nothing to trace; name events with -e, or a tracer with -p";
	if (plan->roots.len && !op_ftrace_plan_uses(plan, "function_graph"))
		return "-g needs -p function_graph";
	if (op_ftrace_plan_narrows_graphs(plan) && !op_ftrace_plan_uses(plan, "function_graph"))
		return "--max-graph-depth, nosleep-time and nofuncgraph-irqs need -p "
		       "function_graph";
	if (options->excluding &&
	    !(plan->events.len && plan->events.at[plan->events.len - 1].excluded))
		return "-v leaves out the events of each later -e, and there is none";
	if ((plan->only.len || plan->never.len) && !op_ftrace_plan_has_functions(plan))
		return "-l and -n need -p function or -p function_graph";
	if (options->only_command && !options->command.len)
		return "-F needs a command";
	if (plan->children && !has_tasks)
		return "-c needs -F or -P";
	if (options->tcp && !options->address)
		return "-t needs -N";
	if (options->address && options->output)
		return "-o and -N exclude each other; the listener names the file";
	return NULL;
}

static struct poptOption include(bool wanted, const struct poptOption *table)
{
	return (struct poptOption){ .argInfo = POPT_ARG_INCLUDE_TABLE,
				    .arg = (void *)(wanted ? table : no_options) };
}

int record_options_parse(struct record_options *options, unsigned groups, int argc, char **argv,
			 struct op_error *error)
{
	const struct poptOption table[] = { include(groups & RECORD_PLAN, plan_options),
					    include(groups & RECORD_PLAN, record_refused_options),
					    include(groups & RECORD_FILE, file_options),
					    include(groups & RECORD_NETWORK, network_options),
					    { "help", 'h', POPT_ARG_NONE, NULL, 'h',
					      "show this help", NULL },
					    POPT_TABLEEND };
	char name[32];
	const struct op_command_line command = {
		.name = name,
		.synopsis = groups & RECORD_PLAN ? "OPTION... [COMMAND...]" : "[OPTION...]",
		.options = table,
		.handle = handle,
		.stop_at_operand = true,
	};

	snprintf(name, sizeof(name), "optrace %s", argv[0]);
	if (op_cli_parse(&command, argc, argv, options, &options->command, error))
		return -1;
	if (options->finished) {
		op_cli_help(&command, stdout, true);
		return 0;
	}
	if (!(groups & RECORD_PLAN) && options->command.len)
		return op_fail(error, EINVAL, "%s takes no \"%s\". See %s --help.", argv[0],
			       options->command.at[0], name);
	if (!op_vec_add(&options->command))
		return op_fail_memory(error);
	options->command.len--;
	const char *conflict = groups & RECORD_PLAN ? find_conflict(options) : NULL;

	return conflict ? op_fail(error, EINVAL, "%s", conflict) : 0;
}

void record_options_free(struct record_options *options)
{
	op_ftrace_plan_free(&options->plan);
	op_list_free(&options->command);
	free(options->output);
	free(options->address);
}
