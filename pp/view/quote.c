// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/quote.h"

#include <string.h>

#include "libop/base/text.h"

/* What a format writes for each of some characters. */
struct escapes {
	const char *characters;
	const char *replacements[5];
	const char *backslash;
};

/* XML has no U+FFFE and U+FFFF. */
static bool is_noncharacter(const char *text, size_t length)
{
	return length == 3 && memcmp(text, "\xef\xbf", 2) == 0 && (uint8_t)text[2] >= 0xbe;
}

static void escape(FILE *out, const char *text, size_t size, const struct escapes *escapes)
{
	size_t clean_from = 0;

	for (size_t i = 0; i < size;) {
		const char *special = text[i] ? strchr(escapes->characters, text[i]) : NULL;
		size_t length = op_printable_length(text + i, size - i);

		if (length && !special && !is_noncharacter(text + i, length)) {
			i += length;
			continue;
		}
		fwrite(text + clean_from, 1, i - clean_from, out);
		if (special)
			fputs(escapes->replacements[special - escapes->characters], out);
		else
			fprintf(out, "%sx%02x", escapes->backslash, (uint8_t)text[i]);
		clean_from = ++i;
	}
	fwrite(text + clean_from, 1, size - clean_from, out);
}

void pp_quote_json(FILE *out, const char *text, size_t size)
{
	static const struct escapes json = { "\"\\\t\n", { "\\\"", "\\\\", "\\t", "\\n" }, "\\\\" };

	fputc('"', out);
	escape(out, text, size, &json);
	fputc('"', out);
}

void pp_quote_csv(FILE *out, const char *text, size_t size)
{
	static const struct escapes csv = { "\"", { "\"\"" }, "\\" };
	size_t blanks = 0;

	while (blanks < size && text[blanks] == ' ')
		blanks++;
	fputs(blanks < size && text[blanks] && strchr("=+-@'", text[blanks]) ? "\"'" : "\"", out);
	escape(out, text, size, &csv);
	fputc('"', out);
}

void pp_escape_markup(FILE *out, const char *text)
{
	static const struct escapes markup = { "&<>\"'",
					       { "&amp;", "&lt;", "&gt;", "&quot;", "&apos;" },
					       "\\" };

	escape(out, text, strlen(text), &markup);
}
