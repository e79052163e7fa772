// SPDX-License-Identifier: GPL-2.0-or-later
/* The names by which users know functions, and the patterns that choose among them. */
#pragma once

#include <regex.h>

#include "libop/base/error.h"
#include "libop/base/pool.h"

struct op_pattern {
	char *text;
	regex_t *regex; /* NULL for a plain name */
	bool has_matched;
};

struct op_patterns {
	struct op_pattern *at;
	size_t len, cap;
};

/* A name without parameters and template arguments, interned in `pool`; NULL without memory. */
const char *op_short_name(struct op_pool *pool, const char *mangled);
/* The length of the symbol that follows the word "operator". */
size_t op_operator_length(const char *text);

/* A pattern is a name; or, if it has a character that is special there, an extended regex. */
int op_patterns_add(struct op_patterns *patterns, const char *option, const char *text,
		    struct op_error *error);
/* A plain name may be either of the two. A regular expression is for the short one. */
bool op_pattern_matches(struct op_pattern *pattern, const char *mangled, const char *short_name);
bool op_patterns_match(struct op_patterns *patterns, const char *mangled, const char *short_name);
/* Warns of each that has not matched. */
void op_patterns_warn_unused(const struct op_patterns *patterns, const char *option);
void op_patterns_free(struct op_patterns *patterns);
