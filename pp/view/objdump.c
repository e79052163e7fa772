// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/objdump.h"

#include <string.h>

#define LONG_OPTIONS "--disassembler-options"

int pp_objdump_add(struct pp_objdump *objdump, const char *text, struct op_error *error)
{
	op_auto_free char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return op_fail_memory(error);
	for (const char *word; (word = strsep(&rest, ", \t\n"));)
		if (*word && op_list_add(&objdump->words, word))
			return op_fail_memory(error);
	return 0;
}

static bool set_flag(struct pp_objdump *objdump, const char *word)
{
	const struct {
		const char *letter, *name;
		bool *flag; /* NULL for what is always so */
		bool value;
	} flags[] = {
		{ "", "--show-raw-insn", &objdump->raw_bytes, true },
		{ "", "--no-show-raw-insn", &objdump->raw_bytes, false },
		{ "-l", "--line-numbers", &objdump->line_numbers, true },
		{ "-S", "--source", &objdump->source, true },
		{ "-C", "--demangle", NULL, true },
		{ "-d", "--disassemble", NULL, true },
		{ "-r", "--reloc", NULL, true },
		{ "-w", "--wide", NULL, true },
		{ "-z", "--disassemble-zeroes", NULL, true },
	};

	for (size_t i = 0; i < OP_COUNT(flags); i++) {
		/* NOLINTNEXTLINE(*NonNullParamChecker): it takes `word + 2` for a possible NULL */
		if (strcmp(word, flags[i].letter) != 0 && strcmp(word, flags[i].name) != 0)
			continue;
		if (flags[i].flag)
			*flags[i].flag = flags[i].value;
		return true;
	}
	return false;
}

/* What follows -M or its long form in the word, or NULL if it is neither. */
static const char *attached_value(const char *word)
{
	if (op_starts_with(word, "-M"))
		return word + strlen("-M");
	if (op_starts_with(word, LONG_OPTIONS "="))
		return word + strlen(LONG_OPTIONS "=");
	return strcmp(word, LONG_OPTIONS) == 0 ? "" : NULL;
}

int pp_objdump_parse(struct pp_objdump *objdump, struct op_error *error)
{
	struct op_buf *text = &objdump->text;
	const char *value = NULL;

	op_vec_each(word, &objdump->words) {
		if (value && !*value && **word == '-')
			break;
		value = value && **word != '-' ? *word : attached_value(*word);
		if (value && *value)
			op_buf_printf(text, "%s%s", text->len ? "," : "", value);
		if (!value && !set_flag(objdump, *word))
			return op_fail(
				error, EINVAL,
				"--objdump-params cannot take \"%s\", as no objdump is run. It "
				"takes -M OPTIONS, -l, -S and --show-raw-insn",
				*word);
	}
	if (value && !*value)
		return op_fail(error, EINVAL,
			       "-M in --objdump-params needs a value, as in \"-M intel\"");
	objdump->options = text->len ? op_buf_text(text) : NULL;
	return text->failed ? op_fail_memory(error) : 0;
}

void pp_objdump_free(struct pp_objdump *objdump)
{
	op_list_free(&objdump->words);
	op_buf_free(&objdump->text);
}
