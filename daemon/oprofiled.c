// SPDX-License-Identifier: GPL-2.0-or-later
/* oprofiled: samples the whole machine in the background, as opcontrol tells it to. */
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/detach.h"
#include "daemon/server.h"

enum {
	STARTUP_SECONDS = 120,
	MAX_HZ = 100000,
	LARGE_ALLOCATION = 128 << 10
};

enum {
	KEY_SESSION_DIR = OP_SET_END,
	KEY_VERBOSE,
	KEY_FREQUENCY,
	KEY_START,
	KEY_FOREGROUND,
	KEY_XEN,
	KEY_EXTENSION,
	KEY_VERSION,
	KEY_HELP,
};

struct arguments {
	struct op_profiler_config config;
	bool help, version;
};

#define HIDDEN (POPT_ARG_STRING | POPT_ARGFLAG_DOC_HIDDEN)

static const struct poptOption options[] = {
	{ "session-dir", 0, POPT_ARG_STRING, NULL, KEY_SESSION_DIR,
	  "record here (default: " OP_SYSTEM_SESSION_DIR ")", "DIR" },
	{ "events", 'e', POPT_ARG_STRING, NULL, OP_SET_EVENT,
	  "events to sample; empty for the timer", "LIST" },
	{ "frequency", 'F', POPT_ARG_STRING, NULL, KEY_FREQUENCY,
	  "take this many samples a second on each CPU", "HZ" },
	{ "start", 0, POPT_ARG_NONE, NULL, KEY_START, "start sampling at once", NULL },
	{ "foreground", 0, POPT_ARG_NONE, NULL, KEY_FOREGROUND,
	  "run as a service: stay attached, and outlive a deleted directory", NULL },
	{ "separate-lib", 0, POPT_ARG_STRING, NULL, OP_SET_SEPARATE_LIB,
	  "report libraries under each program", "0|1" },
	{ "separate-kernel", 0, POPT_ARG_STRING, NULL, OP_SET_SEPARATE_KERNEL,
	  "report the kernel under each program", "0|1" },
	{ "separate-thread", 0, POPT_ARG_STRING, NULL, OP_SET_SEPARATE_THREAD,
	  "report each thread apart", "0|1" },
	{ "separate-cpu", 0, POPT_ARG_STRING, NULL, OP_SET_SEPARATE_CPU, "report each CPU apart",
	  "0|1" },
	{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, KEY_VERBOSE,
	  "log every request", "LIST" },
	{ "xen-image", 0, HIDDEN, NULL, KEY_XEN, NULL, NULL },
	{ "xen-range", 0, HIDDEN, NULL, KEY_XEN, NULL, NULL },
	{ "ext-feature", 'x', HIDDEN, NULL, KEY_EXTENSION, NULL, NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, KEY_VERSION, "show the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, KEY_HELP, "show this help", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)op_settings_options, 0, "Settings:", NULL },
	POPT_TABLEEND
};

/* OProfile's daemon takes NAME:CODE:COUNTER:COUNT:MASK:KERNEL:USER. The name says it all here. */
static void drop_code_and_counter(char *event)
{
	char *colons[7];
	size_t count = 0;

	for (char *at = event; count < OP_COUNT(colons) && (at = strchr(at, ':')); at++)
		colons[count++] = at;
	if (count == 6 && strspn(colons[0] + 1, "0123456789"))
		memmove(colons[0], colons[2], strlen(colons[2]) + 1);
}

static int take_events(struct op_event_list *events, const char *text, struct op_error *error)
{
	op_auto_list struct op_list items = { 0 };

	if (op_events_split(&items, *text ? text : "TIMER"))
		return op_fail_memory(error);
	op_vec_each(item, &items) {
		drop_code_and_counter(*item);
		if (op_events_parse(events, *item, error))
			return -1;
	}
	return 0;
}

static int take_option(void *context, int key, const char *value, struct op_error *error)
{
	struct arguments *arguments = context;
	struct op_profiler_config *config = &arguments->config;

	switch (key) {
	case OP_SET_EVENT:
		return take_events(&config->settings.events, value, error);
	case KEY_SESSION_DIR:
		return op_absolute_path("--session-dir", value, config->session_dir, error);
	case KEY_VERBOSE:
		config->verbose = true;
		return op_check_verbose(value, error);
	case KEY_FREQUENCY:
		return op_cli_number("--frequency", value, 1, MAX_HZ, &config->hz, error);
	case KEY_START:
		config->starts = true;
		return 0;
	case KEY_FOREGROUND:
		config->foreground = true;
		return 0;
	case KEY_XEN:
		return op_fail(error, ENOTSUP, "Xen profiling is not supported.");
	case KEY_EXTENSION:
		return op_fail(error, ENOTSUP, "--ext-feature (AMD IBS) is not supported.");
	case KEY_VERSION:
		arguments->version = true;
		return 0;
	case KEY_HELP:
		arguments->help = true;
		return 0;
	default:
		return op_settings_take_option(&config->settings, key, value, error);
	}
}

static const struct op_command_line command = {
	.name = "oprofiled",
	.synopsis = "[OPTION...]",
	.options = options,
	.handle = take_option,
};

/* Besides its events, the recorder holds the files of sampled processes open. */
static void allow_more_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static int run(int argc, char **argv, struct op_error *error)
{
	struct arguments arguments = { .config = { .session_dir = OP_SYSTEM_SESSION_DIR } };
	op_auto_list struct op_list operands = { 0 };
	op_auto_close int channel = -1;
	struct op_reply reply;

	if (op_retainer_is_asked_for(argc, argv))
		return op_retainer_run(argv, error);
	if (op_cli_parse(&command, argc, argv, &arguments, &operands, error))
		return -1;
	if (operands.len)
		return op_fail(error, EINVAL, "Unknown option \"%s\". See oprofiled --help.",
			       operands.at[0]);
	if (arguments.help)
		op_cli_help(&command, stdout, true);
	else if (arguments.version)
		op_cli_version(command.name);
	if (arguments.help || arguments.version)
		return 0;
	if (geteuid() != 0)
		return op_fail(error, EPERM,
			       "only root can profile the whole machine. Use operf to profile your "
			       "own programs.");
	umask(022); /* op_access guards the data; a group must be able to reach it */
	op_fill_standard_streams();
	pid_t child = arguments.config.foreground ? 0 : op_detach(&channel, error);

	if (child)
		return child < 0 ? -1 : op_control_await(channel, STARTUP_SECONDS, &reply, error);
	allow_more_files();
	/* Left to itself, glibc raises this after a large table, and then keeps such memory. */
	mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
	return op_server_run(&arguments.config, op_take_fd(&channel), error);
}

int main(int argc, char **argv)
{
	struct op_error error;

	return run(argc, argv, &error) ? op_cli_fail("oprofiled: ", &error, 1) : 0;
}
