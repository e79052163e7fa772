// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/verbs.h"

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
	if (verb->name)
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
