// SPDX-License-Identifier: GPL-2.0-or-later
/* The names that exports give to functions and to columns, as printable UTF-8. */
#pragma once

#include "pp/model/stacks.h"

/* Code of unknown extent is "[image]". `inlined` follows the name of an inlined function. */
void pp_print_function(FILE *out, const struct pp_symbol *symbol, const char *inlined);

/* These add escaped text to a pool and return its ID there, or 0 without memory. */
uint32_t pp_word(struct op_pool *pool, const char *text);
uint32_t pp_function_word(struct op_pool *pool, const struct pp_symbol *symbol,
			  const char *inlined);

/* What an event's two columns are called, as IDs in a pool. */
struct pp_columns {
	uint32_t count, weight;
};

/*
 * Names the columns of each class, all differently. `plain` keeps to letters, digits and "_". -1
 * without memory.
 */
int pp_name_columns(struct op_pool *pool, const struct pp_profile *profile, bool plain,
		    struct pp_columns *columns);

/* A semicolon would begin a frame, and a number after a blank would pass for a count. */
void pp_defuse_folded_name(char *text);
