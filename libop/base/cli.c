// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/cli.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "config.h"

static poptContext open_context(const struct op_command_line *command, int argc, char **argv)
{
	poptContext popt =
		poptGetContext(command->name, argc, (const char **)argv, command->options,
			       command->stop_at_operand ? POPT_CONTEXT_POSIXMEHARDER : 0);

	if (popt)
		poptSetOtherOptionHelp(popt, command->synopsis);
	return popt;
}

static int parse(const struct op_command_line *command, poptContext popt, void *context,
		 struct op_list *operands, struct op_error *error)
{
	int key;

	while ((key = poptGetNextOpt(popt)) > 0) {
		op_auto_free char *value = poptGetOptArg(popt);

		if (command->handle(context, key, value, error))
			return -1;
	}
	if (key == POPT_ERROR_BADOPT)
		return op_fail(error, EINVAL, "Unknown option \"%s\". See %s --help.",
			       poptBadOption(popt, 0), command->name);
	if (key < -1)
		return op_fail(error, EINVAL, "Option \"%s\": %s. See %s --help.",
			       poptBadOption(popt, 0), poptStrerror(key), command->name);
	for (const char *operand; (operand = poptGetArg(popt));)
		if (op_list_add(operands, operand))
			return op_fail_memory(error);
	return 0;
}

int op_cli_parse(const struct op_command_line *command, int argc, char **argv, void *context,
		 struct op_list *operands, struct op_error *error)
{
	poptContext popt = open_context(command, argc, argv);

	if (!popt)
		return op_fail_memory(error);
	int result = parse(command, popt, context, operands, error);

	poptFreeContext(popt);
	return result;
}

void op_cli_help(const struct op_command_line *command, FILE *out, bool full)
{
	char *argv[] = { (char *)command->name, NULL };
	poptContext popt = open_context(command, 1, argv);

	if (!popt)
		return;
	if (full)
		poptPrintHelp(popt, out, 0);
	else
		poptPrintUsage(popt, out, 0);
	poptFreeContext(popt);
}

void op_cli_version(const char *name)
{
	/* Scripts match on OProfile's form of this line. */
	printf("%s: oprofile %s (Oprism) compiled on %s %s\n", name, PACKAGE_VERSION, __DATE__,
	       __TIME__);
}

int op_cli_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *value,
		  struct op_error *error)
{
	if (op_parse_number(text, max, value) && *value >= min)
		return 0;
	return op_fail(error, EINVAL,
		       "%s needs a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", option, min,
		       max, text);
}

int op_cli_keywords(const char *option, const char *text, const struct op_keyword *keywords,
		    unsigned *bits, struct op_error *error)
{
	op_auto_list struct op_list words = { 0 };

	if (op_list_split(&words, text) || (!words.len && op_list_add(&words, "")))
		return op_fail_memory(error);
	*bits = 0;
	op_vec_each(word, &words) {
		const struct op_keyword *known = keywords;

		while (known->word && strcmp(known->word, *word) != 0)
			known++;
		if (!known->word) {
			op_error_set(error, EINVAL, "%s does not know \"%s\"; it takes", option,
				     *word);
			for (known = keywords; known->word; known++)
				op_error_append(error, "%s %s", known == keywords ? "" : ",",
						known->word);
			return -1;
		}
		*bits |= known->bits;
	}
	return 0;
}

int op_cli_time(const char *option, const char *text, uint64_t *time, struct op_error *error)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t digits = strspn(text, "0123456789.");
	char *end;
	double value = strtod(text, &end);

	for (size_t i = 0; digits && end == text + digits && i < OP_COUNT(units); i++) {
		if (!strcmp(end, units[i]) && value < 0x1p63) {
			*time = (uint64_t)llround(value);
			return 0;
		}
		value *= 1000;
	}
	return op_fail(error, EINVAL, "%s needs a number and one of ns, us, ms and s, not \"%s\"",
		       option, text);
}

int op_cli_fail(const char *prefix, const struct op_error *error, int status)
{
	fputs(prefix, stderr);
	op_print_message(stderr, error->message);
	return status;
}
