// SPDX-License-Identifier: GPL-2.0-or-later
/* What every command's main shares: option parsing on popt, the version line and error output. */
#pragma once

#include <popt.h>
#include <stdint.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

/* Handles an option whose `val` is `key`. `value` is NULL for a flag, and lasts for the call. */
typedef int op_option_fn(void *context, int key, const char *value, struct op_error *error);

struct op_command_line {
	const char *name;
	const char *synopsis;
	const struct poptOption *options;
	op_option_fn *handle;
	bool stop_at_operand; /* the rest is another program's command line */
};

/* Parses the options through `handle` and adds the other arguments to `operands`. */
int op_cli_parse(const struct op_command_line *command, int argc, char **argv, void *context,
		 struct op_list *operands, struct op_error *error);
/* Prints the full help, or only the usage line. */
void op_cli_help(const struct op_command_line *command, FILE *out, bool full);
void op_cli_version(const char *name);

/* An option's value as a number from `min` to `max`. */
int op_cli_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *value,
		  struct op_error *error);

/* An option's value as nanoseconds, from a number and a unit. */
int op_cli_time(const char *option, const char *text, uint64_t *time, struct op_error *error);

/* One of the words that an option's comma list may hold. A table ends with a NULL word. */
struct op_keyword {
	const char *word;
	unsigned bits;
};

/* Sets *bits to the union for a comma list of words. */
int op_cli_keywords(const char *option, const char *text, const struct op_keyword *keywords,
		    unsigned *bits, struct op_error *error);

/* Prints `prefix` and the message on standard error. Returns `status`. */
int op_cli_fail(const char *prefix, const struct op_error *error, int status);
