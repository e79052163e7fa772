// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/verbs.h"

#include <fcntl.h>
#include <string.h>

#include "libop/base/cli.h"

static void print_usage(const char *program, const struct op_verb *verbs, FILE *out)
{
	fprintf(out, "Usage: %s VERB [OPTION...]\n\n", program);
	for (; verbs->name; verbs++)
		fprintf(out, "  %-9s%s\n", verbs->name, verbs->summary);
	fprintf(out, "\n\"%s VERB --help\" lists a verb's options.\n", program);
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

int op_run_verb(const char *program, const struct op_verb *verbs, op_verb_fn *otherwise, int argc,
		char **argv)
{
	const struct op_verb *verb = verbs;
	int status = EXIT_SUCCESS, result;
	struct op_error error;
	char prefix[64];

	if (argc < 2 || is_either(argv[1], "--help", "-h")) {
		print_usage(program, verbs, argc < 2 ? stderr : stdout);
		return argc < 2 ? EXIT_FAILURE : EXIT_SUCCESS;
	}
	if (is_either(argv[1], "--version", "-v")) {
		op_cli_version(program);
		return EXIT_SUCCESS;
	}
	while (verb->name && strcmp(argv[1], verb->name) != 0)
		verb++;
	if (hold_standard_descriptors(&error))
		result = -1;
	else if (verb->name)
		result = verb->run(argc - 1, argv + 1, &status, &error);
	else if (otherwise)
		result = otherwise(argc, argv, &status, &error);
	else
		result =
			op_fail(&error, EINVAL, "there is no verb \"%s\"; \"%s --help\" lists them",
				argv[1], program);
	snprintf(prefix, sizeof(prefix), "%s error: ", program);
	return result ? op_cli_fail(prefix, &error, EXIT_FAILURE) : status;
}
