// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace: records the kernel's ftrace buffers and reports on them, with trace-cmd's verbs. */
#include <fcntl.h>
#include <string.h>

#include "libop/base/cli.h"
#include "utils/trace/verbs.h"

static const struct verb {
	const char *name, *summary;
	int (*run)(int argc, char **argv, int *status, struct op_error *error);
} verbs[] = {
	{ "record", "trace while a command runs, into trace.dat", optrace_record },
	{ "report", "print a trace, sum it up, or make a timeline of it", optrace_report },
	{ "list", "the events, tracers and functions that this kernel has", optrace_list },
	{ "start", "trace into the kernel's buffers", optrace_start },
	{ "stop", "stop that", optrace_stop },
	{ "extract", "save those buffers as trace.dat", optrace_extract },
	{ "reset", "undo what optrace has left in the kernel", optrace_reset },
	{ "listen", "take the traces of other machines", optrace_listen },
};

static void print_usage(FILE *out)
{
	fputs("Usage: optrace VERB [OPTION...]\n\n", out);
	for (size_t i = 0; i < OP_COUNT(verbs); i++)
		fprintf(out, "  %-9s%s\n", verbs[i].name, verbs[i].summary);
	fputs("\n\"optrace VERB --help\" lists a verb's options.\n", out);
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

/*
 * A trace or a socket that took the place of a closed stream would get our messages. The stand-in
 * refuses writes and ends at exec, as if it were still closed.
 */
static int hold_standard_descriptors(struct op_error *error)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return op_fail_errno(error, "cannot open /dev/null");
	return 0;
}

int main(int argc, char **argv)
{
	struct op_error error;
	int status = EXIT_SUCCESS;

	if (hold_standard_descriptors(&error))
		return op_cli_fail("optrace error: ", &error, EXIT_FAILURE);
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_FAILURE;
	}
	if (is_either(argv[1], "--help", "-h")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (is_either(argv[1], "--version", "-v")) {
		op_cli_version("optrace");
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < OP_COUNT(verbs); i++)
		if (strcmp(argv[1], verbs[i].name) == 0)
			return verbs[i].run(argc - 1, argv + 1, &status, &error)
				       ? op_cli_fail("optrace error: ", &error, EXIT_FAILURE)
				       : status;
	op_error_set(&error, EINVAL, "there is no verb \"%s\"; \"optrace --help\" lists them",
		     argv[1]);
	return op_cli_fail("optrace error: ", &error, EXIT_FAILURE);
}
