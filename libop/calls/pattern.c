// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/pattern.h"

#include <string.h>

#include "libop/base/text.h"

static bool is_plain(const char *text)
{
	const char *word = strstr(text, "operator");

	/* What follows "operator" is a part of the name. */
	return strcspn(text, ".?*+^$|()[]{}\\") >= (word ? (size_t)(word - text) : strlen(text));
}

int op_patterns_add(struct op_patterns *patterns, const char *option, const char *text,
		    struct op_error *error)
{
	if (!*text)
		return op_fail(error, EINVAL, "%s needs the name of a function", option);
	struct op_pattern *pattern = op_vec_add(patterns);

	if (!pattern || !(pattern->text = strdup(text)))
		return op_fail_memory(error);
	if (is_plain(text))
		return 0;
	op_auto_free regex_t *regex = malloc(sizeof(*regex));
	char reason[200];

	if (!regex)
		return op_fail_memory(error);
	int code = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);

	if (code) {
		regerror(code, regex, reason, sizeof(reason));
		return op_fail(error, EINVAL,
			       "%s '%s' is no regular expression: %s. \".*\" stands for any text.",
			       option, text, reason);
	}
	pattern->regex = regex;
	regex = NULL;
	return 0;
}

bool op_pattern_matches(struct op_pattern *pattern, const char *mangled, const char *short_name)
{
	bool matches = strcmp(pattern->text, short_name) == 0 ||
		       strcmp(pattern->text, mangled) == 0 ||
		       (pattern->regex && regexec(pattern->regex, short_name, 0, NULL, 0) == 0);

	pattern->has_matched |= matches;
	return matches;
}

bool op_patterns_match(struct op_patterns *patterns, const char *mangled, const char *short_name)
{
	bool matches = false;

	op_vec_each(pattern, patterns)
		matches |= op_pattern_matches(pattern, mangled, short_name);
	return matches;
}

void op_patterns_warn_unused(const struct op_patterns *patterns, const char *option)
{
	op_vec_each(pattern, patterns)
		if (!pattern->has_matched)
			op_warn("opcalls: warning: %s '%s' matches no function", option,
				pattern->text);
}

void op_patterns_free(struct op_patterns *patterns)
{
	op_vec_each(pattern, patterns) {
		if (pattern->regex)
			regfree(pattern->regex);
		free(pattern->regex);
		free(pattern->text);
	}
	op_vec_free(patterns);
}
