// SPDX-License-Identifier: GPL-2.0-or-later
/* opcontrol: stores the settings of whole-machine profiling, and commands the daemon. */
#include <sys/stat.h>

#include "daemon/detach.h"
#include "utils/control/actions.h"

enum {
	KEY_SESSION_DIR = OP_SET_END,
	KEY_VERBOSE,
	KEY_XEN,
	KEY_S390,
	KEY_HELP,
	KEY_VERSION,
	KEY_LIST_EVENTS, /* this and the rest exclude each other */
	KEY_ACTION,	 /* plus an op_action */
};

struct arguments {
	struct op_order order;
	int action_key; /* 0 if none was given */
	bool setup, help, version;
};

#define ACTION(name, letter, action, text)                                                         \
	{                                                                                          \
		name, letter, POPT_ARG_NONE, NULL, KEY_ACTION + OP_ACTION_##action, text, NULL     \
	}
#define HIDDEN (POPT_ARG_STRING | POPT_ARGFLAG_DOC_HIDDEN)

static const struct poptOption actions[] = {
	ACTION("init", 0, INIT, "check that this machine can be profiled"),
	ACTION("setup", 0, SETUP, "store settings; implied by any setting"),
	ACTION("start-daemon", 0, START_DAEMON, "start the daemon with sampling off"),
	ACTION("start", 's', START, "start sampling, and the daemon if need be"),
	ACTION("dump", 'd', DUMP, "make every sample so far readable"),
	ACTION("stop", 't', STOP, "stop sampling; the daemon stays"),
	ACTION("shutdown", 'h', SHUTDOWN, "stop sampling and end the daemon"),
	ACTION("reset", 0, RESET, "delete the samples of the current session"),
	{ "save", 0, POPT_ARG_STRING, NULL, KEY_ACTION + OP_ACTION_SAVE,
	  "give the current session a name, and begin a new one", "NAME" },
	ACTION("deinit", 0, DEINIT, "shut down, if the daemon runs"),
	ACTION("status", 0, STATUS, "show the daemon's state and the settings"),
	{ "list-events", 'l', POPT_ARG_NONE, NULL, KEY_LIST_EVENTS, "list this machine's events",
	  NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, KEY_VERSION, "show the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, KEY_HELP, "show this help", NULL },
	POPT_TABLEEND
};

static const struct poptOption settings[] = {
	{ "event", 'e', POPT_ARG_STRING, NULL, OP_SET_EVENT,
	  "sample TIMER[:NANOSECONDS] or NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]; may be repeated",
	  "SPEC|default" },
	{ "separate", 'p', POPT_ARG_STRING, NULL, OP_SET_SEPARATE,
	  "what reports show apart: none, lib, kernel, thread, cpu, all", "LIST" },
	{ "xen", 0, HIDDEN, NULL, KEY_XEN, NULL, NULL },
	{ "active-domains", 0, HIDDEN, NULL, KEY_XEN, NULL, NULL },
	{ "s390hwsampbufsize", 0, HIDDEN, NULL, KEY_S390, NULL, NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)op_settings_options, 0, NULL, NULL },
	POPT_TABLEEND
};

static const struct poptOption options[] = {
	{ "session-dir", 0, POPT_ARG_STRING, NULL, KEY_SESSION_DIR,
	  "work on this directory; given alone, make it the default", "DIR" },
	{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, KEY_VERBOSE,
	  "with a start: log every request", "LIST" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)actions, 0, "Actions, one at a time:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)settings, 0,
	  "Settings, which are stored; give them alone or with a start:", NULL },
	POPT_TABLEEND
};

static int fail_exclusive(int key, struct op_error *error)
{
	const struct poptOption *option = actions;

	while (option->val != key)
		option++;
	return op_fail(error, EINVAL, "Option \"--%s\" not valid with other options.",
		       option->longName);
}

static int take_action(struct arguments *arguments, int key, const char *value,
		       struct op_error *error)
{
	if (arguments->action_key)
		return fail_exclusive(key, error);
	arguments->action_key = key;
	if (value)
		op_copy_text(arguments->order.save_name, sizeof(arguments->order.save_name), value);
	return 0;
}

static int take_option(void *context, int key, const char *value, struct op_error *error)
{
	struct arguments *arguments = context;
	struct op_order *order = &arguments->order;

	switch (key) {
	case KEY_SESSION_DIR:
		return op_absolute_path("--session-dir", value, order->session_dir, error);
	case KEY_VERBOSE:
		order->verbose = true;
		return op_check_verbose(value, error);
	case KEY_XEN:
		return op_fail(error, ENOTSUP,
			       "Xen profiling (--xen, --active-domains) is not supported. Run "
			       "opcontrol inside each domain instead.");
	case KEY_S390:
		return op_fail(error, ENOTSUP,
			       "The s390 hardware sampler (--s390hwsampbufsize) is not supported.");
	case KEY_HELP:
		arguments->help = true;
		return 0;
	case KEY_VERSION:
		arguments->version = true;
		return 0;
	case KEY_ACTION + OP_ACTION_SETUP:
		arguments->setup = true;
		return 0;
	default:
		return key < OP_SET_END ? op_order_change(order, key, value, error)
					: take_action(arguments, key, value, error);
	}
}

static const struct op_command_line command = {
	.name = "opcontrol",
	.synopsis = "[ACTION] [SETTING...]",
	.options = options,
	.handle = take_option,
};

static int check_combination(const struct arguments *arguments, struct op_error *error)
{
	int key = arguments->action_key;
	bool starts =
		key == KEY_ACTION + OP_ACTION_START || key == KEY_ACTION + OP_ACTION_START_DAEMON;

	/* --init acts on this one setting. */
	unsigned allowed = key == KEY_ACTION + OP_ACTION_INIT ? 1U << OP_SET_BACKEND : 0;

	if (key && !starts && (arguments->setup || (arguments->order.changed & ~allowed)))
		return fail_exclusive(key, error);
	if (arguments->order.verbose && !starts)
		return op_fail(
			error, EINVAL,
			"Option \"--verbose\" is valid only with --start or --start-daemon.");
	return 0;
}

static int run(int argc, char **argv, struct op_error *error)
{
	op_auto_list struct op_list operands = { 0 };
	struct arguments arguments = { .help = argc < 2 };
	struct op_order *order = &arguments.order;

	if (op_cli_parse(&command, argc, argv, &arguments, &operands, error))
		return -1;
	if (operands.len)
		return op_fail(error, EINVAL, "Unknown option \"%s\". See opcontrol --help.",
			       operands.at[0]);
	if (arguments.help)
		op_cli_help(&command, stderr, true);
	else if (arguments.version)
		op_cli_version(command.name);
	if (arguments.help || arguments.version)
		return 0;
	if (check_combination(&arguments, error))
		return -1;
	if (arguments.action_key == KEY_LIST_EVENTS) {
		op_events_print(stdout);
		return 0;
	}
	if (arguments.action_key)
		order->action = arguments.action_key - KEY_ACTION;
	if (geteuid() != 0 && order->action != OP_ACTION_DUMP)
		return op_fail(error, EPERM,
			       "Only root can do this; other users have --dump and --list-events. "
			       "Use operf to profile your own programs.");
	umask(022); /* op_access guards the data; a group must be able to reach it */
	return op_order_carry_out(order, error);
}

int main(int argc, char **argv)
{
	struct op_error error;

	op_fill_standard_streams();
	int result = run(argc, argv, &error);

	if (!result && (fflush(stdout) || ferror(stdout)))
		result = op_fail_errno(&error, "cannot write to standard output");
	return result ? op_cli_fail("", &error, 1) : 0;
}
