// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/words.h"

#include <ctype.h>
#include <string.h>

void pp_print_function(FILE *out, const struct pp_symbol *symbol, const char *inlined)
{
	if (pp_is_catch_all(symbol) && !pp_is_marker(symbol)) {
		const char *image = op_base_name(symbol->image->stored->path);

		fputs(*image == '[' ? "" : "[", out);
		op_print_name(out, image);
		fputs(*image == '[' ? "" : "]", out);
	} else {
		op_print_name(out, *symbol->name ? symbol->name : "(no name)");
		fputs(symbol->inlined ? inlined : "", out);
	}
}

/* With a symbol, `text` is what follows the name of an inlined one. */
static uint32_t add_word(struct op_pool *pool, const struct pp_symbol *symbol, const char *text)
{
	op_auto_free char *word = NULL;
	size_t size;
	FILE *out = open_memstream(&word, &size);

	if (!out)
		return 0;
	if (symbol)
		pp_print_function(out, symbol, text);
	else
		op_print_name(out, text);
	bool failed = ferror(out);

	return fclose(out) || failed || !word ? 0 : op_pool_add(pool, word, size);
}

uint32_t pp_word(struct op_pool *pool, const char *text)
{
	return add_word(pool, NULL, text);
}

uint32_t pp_function_word(struct op_pool *pool, const struct pp_symbol *symbol, const char *inlined)
{
	return add_word(pool, symbol, inlined);
}

/* The first of STEM, STEM_2, STEM_3... that is not taken, each followed by the suffix. */
static uint32_t free_word(struct op_pool *pool, struct op_map *taken, const char *stem,
			  const char *suffix)
{
	for (unsigned number = 1;; number++) {
		op_auto_buf struct op_buf text = { 0 };

		op_buf_printf(&text, "%s", stem);
		if (number > 1)
			op_buf_printf(&text, "_%u", number);
		op_buf_printf(&text, "%s", suffix);
		uint32_t id = pp_word(pool, op_buf_text(&text));

		if (!id || text.failed)
			return 0;
		if (!op_map_find(taken, id))
			return op_map_put(taken, id) ? id : 0;
	}
}

/* A new string, or NULL without memory. */
static char *stem_of(const char *name, bool plain)
{
	bool needs_start = plain ? !isalpha((unsigned char)*name) : !*name;
	char *stem;

	if (asprintf(&stem, "%s%s", needs_start ? "event" : "", name) < 0)
		return NULL;
	for (char *at = stem; plain && *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return stem;
}

int pp_name_columns(struct op_pool *pool, const struct pp_profile *profile, bool plain,
		    struct pp_columns *columns)
{
	op_auto_map struct op_map taken = { 0 };

	for (size_t i = 0; i < profile->classes.len; i++) {
		op_auto_free char *stem = stem_of(profile->classes.at[i].event->name, plain);

		if (!stem)
			return -1;
		columns[i].count = profile->classes.len > 1
					   ? free_word(pool, &taken, stem, "_samples")
					   : free_word(pool, &taken, "samples", "");
		columns[i].weight = free_word(pool, &taken, stem, "");
		if (!columns[i].count || !columns[i].weight)
			return -1;
	}
	return 0;
}

void pp_defuse_folded_name(char *text)
{
	char *blank = strrchr(text, ' ');

	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	if (blank && !blank[1 + strspn(blank + 1, "0123456789.")])
		*blank = '_';
}
