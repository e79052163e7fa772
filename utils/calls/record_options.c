// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_options.h"

#include <string.h>

#define MAX_RING (UINT64_C(1) << 40)
#define KERNEL_SUFFIX "@kernel"

enum {
	MIN_RING = 64 << 10,
	MAX_KERNEL_DEPTH = 1024,
	MIN_KERNEL_BUFFER = 8 << 10,
	MAX_KERNEL_BUFFER = 1 << 30,
};

enum {
	KEY_RING = 256,
	KEY_KERNEL_BUFFER,
	KEY_NO_LIBCALL,
	KEY_NO_EVENT,
	KEY_CLOCK,
	KEY_DEMANGLE,
	KEY_REPORT,
	KEY_NEEDLESS,
};

#define HIDDEN(type) ((type) | POPT_ARGFLAG_DOC_HIDDEN)

static const struct poptOption shared_options[] = {
	{ "data", 'd', POPT_ARG_STRING, NULL, 'd',
	  "where the trace goes (" OP_CALLS_DEFAULT_DIR ")", "DIR" },
	{ "auto-args", 'a', POPT_ARG_NONE, NULL, 'a', "all arguments and results that are known",
	  NULL },
	{ "argument", 'A', POPT_ARG_STRING, NULL, 'A', "these arguments, as in open@arg1/s",
	  "FUNC@SPEC" },
	{ "retval", 'R', POPT_ARG_STRING, NULL, 'R', "this result, as in open@retval/i32",
	  "FUNC@SPEC" },
	{ "patch", 'P', POPT_ARG_STRING, NULL, 'P', "trace this patchable function; . is all",
	  "FUNC" },
	{ "unpatch", 'U', POPT_ARG_STRING, NULL, 'U', "leave this one out of -P", "FUNC" },
	{ "no-libcall", 0, POPT_ARG_NONE, NULL, KEY_NO_LIBCALL, "no calls through the PLT", NULL },
	{ "nest-libcall", 'l', POPT_ARG_NONE, NULL, 'l', "the libraries' library calls too", NULL },
	{ "no-event", 0, POPT_ARG_NONE, NULL, KEY_NO_EVENT, "no scheduling events", NULL },
	{ "no-sched", 0, HIDDEN(POPT_ARG_NONE), NULL, KEY_NO_EVENT, NULL, NULL },
	{ "kernel", 'k', POPT_ARG_NONE, NULL, 'k', "the kernel's outermost functions too", NULL },
	{ "kernel-depth", 'K', POPT_ARG_STRING, NULL, 'K', "so many levels of them", "N" },
	{ "kernel-buffer", 0, POPT_ARG_STRING, NULL, KEY_KERNEL_BUFFER,
	  "the kernel's buffer on each CPU (4M)", "SIZE" },
	{ "ring", 0, POPT_ARG_STRING, NULL, KEY_RING, "keep only the latest calls, as in 16M",
	  "SIZE" },
	{ "estimate-return", 'e', POPT_ARG_NONE, NULL, 'e', "change no return address", NULL },
	{ "clock", 0, POPT_ARG_STRING, NULL, KEY_CLOCK, "mono, in place of the TSC", "CLOCK" },
	/* What these ask of uftrace is so in any case. */
	{ "force", 0, HIDDEN(POPT_ARG_NONE), NULL, KEY_NEEDLESS, NULL, NULL },
	{ "no-pager", 0, HIDDEN(POPT_ARG_NONE), NULL, KEY_NEEDLESS, NULL, NULL },
	POPT_TABLEEND
};

static const struct poptOption live_options[] = {
	{ "output-fields", 'f', POPT_ARG_STRING, NULL, 'f', "the columns, as for replay", "LIST" },
	{ "demangle", 0, POPT_ARG_STRING, NULL, KEY_DEMANGLE, "simple, full or no", "STYLE" },
	{ "report", 0, POPT_ARG_NONE, NULL, KEY_REPORT, "print the report too", NULL },
	{ "color", 0, HIDDEN(POPT_ARG_STRING), NULL, KEY_NEEDLESS, NULL, NULL },
	POPT_TABLEEND
};

static int handle_values(struct op_table_rules *rules, int key, const char *value,
			 struct op_error *error)
{
	rules->signatures = rules->signatures ?: op_signatures_new();
	if (!rules->signatures)
		return op_fail_memory(error);
	if (key != 'a')
		return op_signatures_add(rules->signatures, value, key == 'R', error);
	op_signatures_want_all(rules->signatures);
	return 0;
}

static int pass_on(struct record_options *options, const char *option, const char *value,
		   struct op_error *error)
{
	return op_list_add(&options->for_replay, option) || op_list_add(&options->for_replay, value)
		       ? op_fail_memory(error)
		       : 0;
}

/* NULL unless the option chooses among the kernel's functions. */
static struct op_list *kernel_globs_for(struct record_kernel_globs *globs, int key,
					const char *value)
{
	struct op_list *list = key == 'F'   ? &globs->roots
			       : key == 'N' ? &globs->muted
			       : key == 'P' ? &globs->only
			       : key == 'U' ? &globs->never
					    : NULL;

	return list && op_ends_with(value, KERNEL_SUFFIX) ? list : NULL;
}

/* The kernel knows globs. ".*" is taken for "*", since the other patterns are written so. */
static int add_kernel_glob(struct record_options *options, struct op_list *globs, int key,
			   const char *value, struct op_error *error)
{
	op_auto_free char *glob = strndup(value, strlen(value) - strlen(KERNEL_SUFFIX));
	struct op_buf *typed = &options->rules.filter.typed;

	if (!glob)
		return op_fail_memory(error);
	if (!*glob || strpbrk(glob, "+^$|()[]{}\\ "))
		return op_fail(error, EINVAL,
			       "-%c needs a name or a glob before " KERNEL_SUFFIX ", not \"%s\"",
			       key, glob);
	for (char *dot; (dot = strstr(glob, ".*"));)
		memmove(dot, dot + 1, strlen(dot));
	op_buf_printf(typed, "%s-%c %s", typed->len ? " " : "", key, value);
	options->kernel_depth += !options->kernel_depth;
	return op_list_add(globs, glob) ? op_fail_memory(error) : 0;
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct record_options *options = context;
	struct op_table_rules *rules = &options->rules;
	struct op_list *globs = kernel_globs_for(&options->kernel_globs, key, value);

	if (globs)
		return add_kernel_glob(options, globs, key, value, error);
	if (op_call_filter_has_key(key))
		return op_call_filter_handle(&rules->filter, key, value, error);
	switch (key) {
	case 'd':
		if (!*value)
			return op_fail(error, EINVAL, "-d needs the name of a directory");
		free(options->dir);
		options->dir = strdup(value);
		return options->dir ? 0 : op_fail_memory(error);
	case 'a':
	case 'A':
	case 'R':
		return handle_values(rules, key, value, error);
	case 'P':
		return op_patterns_add(&rules->patched, "-P", value, error);
	case 'U':
		return op_patterns_add(&rules->unpatched, "-U", value, error);
	case 'K':
		return op_cli_number("-K", value, 1, MAX_KERNEL_DEPTH, &options->kernel_depth,
				     error);
	case KEY_KERNEL_BUFFER:
		if (op_parse_size(value, MAX_KERNEL_BUFFER, &options->kernel_buffer) &&
		    options->kernel_buffer >= MIN_KERNEL_BUFFER)
			return 0;
		return op_fail(error, EINVAL,
			       "--kernel-buffer needs a size from 8K to 1G, not \"%s\"", value);
	case KEY_RING:
		if (op_parse_size(value, MAX_RING, &options->ring) && options->ring >= MIN_RING)
			return 0;
		return op_fail(error, EINVAL, "--ring needs a size from 64K to 1T, not \"%s\"",
			       value);
	case KEY_CLOCK:
		options->avoids_tsc = true;
		if (strcmp(value, "mono") == 0)
			return 0;
		return op_fail(error, EINVAL, "--clock takes only mono, not \"%s\"", value);
	case 'f':
		return pass_on(options, "-f", value, error);
	case KEY_DEMANGLE:
		return pass_on(options, "--demangle", value, error);
	default:
		options->kernel_depth += key == 'k' && !options->kernel_depth;
		rules->no_library_calls |= key == KEY_NO_LIBCALL;
		rules->all_library_calls |= key == 'l';
		options->no_events |= key == KEY_NO_EVENT;
		options->estimates |= key == 'e';
		options->reports |= key == KEY_REPORT;
		options->finished |= key == 'h';
		return 0;
	}
}

static const char *find_conflict(const struct record_options *options)
{
	if (!options->command.len)
		return "there is no program to trace; name it after the options";
	if (options->rules.no_library_calls && options->rules.all_library_calls)
		return "-l asks for more library calls, and --no-libcall for none";
	if (options->rules.unpatched.len && !options->rules.patched.len)
		return "-U makes exceptions from -P, which is missing";
	if (options->kernel_buffer && !options->kernel_depth)
		return "--kernel-buffer is for -k, which is missing";
	if (options->ring && options->kernel_depth)
		return "-k keeps the kernel's trace on disk until the end, so it does not go with "
		       "--ring";
#ifndef __x86_64__
	if (options->rules.signatures || options->rules.patched.len ||
	    options->rules.all_library_calls)
		return "-a, -A, -R, -P and -l work only on x86-64";
#endif
	return NULL;
}

#define INCLUDE(table)                                                                             \
	{                                                                                          \
		NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, NULL, NULL                    \
	}

int record_options_parse(struct record_options *options, bool is_live, int argc, char **argv,
			 struct op_error *error)
{
	const struct poptOption table[] = {
		INCLUDE(shared_options),
		INCLUDE(op_call_filter_options),
		INCLUDE(live_options + (is_live ? 0 : OP_COUNT(live_options) - 1)),
		{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
		POPT_TABLEEND
	};
	const struct op_command_line command = { is_live ? "opcalls live" : "opcalls record",
						 "[OPTION...] PROGRAM [ARGUMENT...]", table, handle,
						 true };

	if (op_cli_parse(&command, argc, argv, options, &options->command, error))
		return -1;
	if (options->finished) {
		op_cli_help(&command, stdout, true);
		return 0;
	}
	const char *conflict = find_conflict(options);

	if (conflict)
		return op_fail(error, EINVAL, "%s", conflict);
	if (!op_vec_add(&options->command))
		return op_fail_memory(error);
	options->command.len--;
	return 0;
}

void record_options_free(struct record_options *options)
{
	op_table_rules_free(&options->rules);
	op_list_free(&options->kernel_globs.roots);
	op_list_free(&options->kernel_globs.muted);
	op_list_free(&options->kernel_globs.only);
	op_list_free(&options->kernel_globs.never);
	op_list_free(&options->command);
	op_list_free(&options->for_replay);
	free(options->dir);
}
