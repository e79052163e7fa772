// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/pattern.h"

#include <string.h>

#include "libop/base/text.h"

/* The length of a scope such as "operator[]", "$_0" or "{closure#0}" at `text`, or 0. */
static size_t odd_scope_length(const char *text)
{
	size_t length = 0;
	const char *end;

	if (op_starts_with(text, "operator(cast)"))
		length = strlen("operator(cast)");
	else if (op_starts_with(text, "operator"))
		length = strlen("operator") + op_operator_length(text + strlen("operator"));
	else if (op_starts_with(text, "$_"))
		length = 2 + strspn(text + 2, "0123456789");
	else if (*text == '{' && (end = strchr(text, '}')))
		length = (size_t)(end - text) + strspn(end, "}");
	return !text[length] || text[length] == ':' ? length : 0;
}

static bool is_plain(const char *text)
{
	while (*text) {
		text += odd_scope_length(text);
		size_t length = strcspn(text, ":");

		if (strcspn(text, ".?*+^$|()[]{}\\") < length)
			return false;
		text += length + strspn(text + length, ":");
	}
	return true;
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
