// SPDX-License-Identifier: GPL-2.0-or-later
/* op-check-perfevents: tells by its exit status whether a hardware counter can be opened. */
#include <string.h>

#include "libop/base/cli.h"
#include "libop/base/file.h"
#include "libop/event/event.h"

/* No errno has this value. */
#define EXIT_USAGE 255

static const struct poptOption table[] = {
	{ "verbose", 'v', POPT_ARG_NONE, NULL, 'v', "explain the result", NULL },
	{ "version", 0, POPT_ARG_NONE, NULL, 'V', "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "print this help", NULL },
	POPT_TABLEEND
};

struct options {
	bool verbose, version, help;
};

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct options *options = context;

	(void)value, (void)error;
	options->verbose |= key == 'v';
	options->version |= key == 'V';
	options->help |= key == 'h';
	return 0;
}

static const struct op_command_line command_line = {
	.name = "op-check-perfevents",
	.synopsis = "[options]",
	.options = table,
	.handle = handle,
};

static void explain(int refusal)
{
	if (!refusal) {
		puts(op_perf_try_cycles(true)
			     ? "Hardware counters can count, but raise no interrupt to sample by."
			     : "Hardware counters can be used, for counting and for sampling.");
		return;
	}
	printf("perf_event_open refused the cycle counter: %s.\n", strerror(refusal));
	if (refusal == EACCES || refusal == EPERM)
		printf("kernel.perf_event_paranoid is %ld. Above 2 it admits only root; and a "
		       "container must allow the call (--cap-add=PERFMON).\n",
		       op_read_number("/proc/sys/kernel/perf_event_paranoid", -1));
	else if (refusal == ENOSYS)
		puts("The kernel needs CONFIG_PERF_EVENTS, and no filter on the call.");
	else
		puts("The kernel offers no hardware counters, as in most virtual machines. The "
		     "timer and the other events that ophelp lists need none.");
}

int main(int argc, char **argv)
{
	op_auto_list struct op_list operands = { 0 };
	struct options options = { 0 };
	struct op_error error;

	if (op_cli_parse(&command_line, argc, argv, &options, &operands, &error))
		return op_cli_fail("", &error, EXIT_USAGE);
	if (options.help || operands.len) {
		op_cli_help(&command_line, options.help ? stdout : stderr, options.help);
		return options.help ? 0 : EXIT_USAGE;
	}
	if (options.version) {
		op_cli_version(command_line.name);
		return 0;
	}
	int refusal = op_perf_try_cycles(false);

	if (options.verbose)
		explain(refusal);
	return refusal;
}
