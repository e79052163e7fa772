// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/assignments.h"

#include <iconv.h>
#include <string.h>

#include "libop/base/text.h"

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static size_t line_break_at(const char *text)
{
	return *text == '\r' ? 1 + (text[1] == '\n') : *text == '\n';
}

static int from_utf16(struct op_buf *text, const char *bytes, size_t size, struct op_error *error)
{
	size_t room = 2 * size;
	char *in = (char *)bytes, *out = (char *)op_buf_reserve(text, room);

	if (!out)
		return op_fail_memory(error);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return op_fail(error, EINVAL, "UTF-16 cannot be read here; save the file as UTF-8");
	iconv(converter, &in, &size, &out, &room);
	iconv_close(converter);
	text->len = (size_t)(out - (char *)text->data);
	return size ? op_fail(error, EINVAL, "its UTF-16 is damaged; save the file as UTF-8") : 0;
}

int op_assignments_decode(struct op_buf *text, const char *bytes, size_t size, unsigned *line,
			  struct op_error *error)
{
	int result = 0;

	if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
		result = from_utf16(text, bytes, size, error);
	else
		op_buf_put(text, bytes, size);
	const char *start = op_buf_text(text), *at = start;

	for (*line = 1; *at; at += line_break_at(at) ?: 1)
		*line += line_break_at(at) != 0;
	if (text->failed)
		return op_fail_memory(error);
	if (!result && (size_t)(at - start) < text->len)
		return op_fail(error, EINVAL,
			       "it holds a NUL byte; the file must be UTF-8, or UTF-16 with a byte "
			       "order mark");
	return result;
}

/* Web pages add no-break and zero-width spaces, and Windows its mark and its Control-Z. */
static size_t blank_at(const char *text)
{
	static const char *const blanks[] = { " ",	  "\t",		  "\f",		 "\x1a",
					      "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf" };

	for (size_t i = 0; i < OP_COUNT(blanks); i++)
		if (*text == *blanks[i] && op_starts_with(text, blanks[i]))
			return strlen(blanks[i]);
	return 0;
}

static const char *after_blanks(const char *text)
{
	while (blank_at(text))
		text += blank_at(text);
	return text;
}

static size_t word_at(const char *text)
{
	return strspn(text, ALPHANUMERICS "_");
}

static const char *after_export(const char *text)
{
	static const char *const words[] = { "export", "readonly", "declare -x" };

	for (size_t i = 0; i < OP_COUNT(words); i++) {
		if (!op_starts_with(text, words[i]))
			continue;
		const char *end = text + strlen(words[i]), *next = after_blanks(end);

		if (next != end && word_at(next))
			return next;
	}
	return text;
}

/* Takes "KEY =", and returns what follows or NULL. An array's "KEY[N]" becomes "KEY_N". */
static const char *take_key(const char *text, struct op_assignment *found)
{
	text = after_export(text);
	size_t length = word_at(text), index = text[length] == '[' ? word_at(text + length + 1) : 0;

	if (index && text[length + 1 + index] != ']')
		return NULL;
	const char *equals = after_blanks(text + length + (index ? index + 2 : 0));

	if (!length || *equals != '=')
		return NULL;
	snprintf(found->key, sizeof(found->key), "%.*s%s%.*s", (int)length, text, index ? "_" : "",
		 (int)index, text + length + 1);
	return equals + 1;
}

static bool ends_line(const char *text)
{
	return !*text || line_break_at(text) || *text == '#';
}

/* "export KEY...", which assigns nothing. */
static bool only_exports(const char *text)
{
	const char *rest = after_export(text);

	if (rest == text)
		return false;
	while (word_at(rest))
		rest = after_blanks(rest + word_at(rest));
	return ends_line(rest);
}

/* Whether the unquoted text, which follows a blank, is no longer the value's. */
static bool begins_more(const struct op_assignments *in, const char *text)
{
	struct op_assignment next;

	return *text == '#' || op_starts_with(text, "// ") ||
	       (take_key(text, &next) && in->is_key(next.key));
}

/* Word processors curl the quotes around a value. Returns the closing one, or NULL. */
static const char *quote_at(const char *text, bool first)
{
	if (*text == '"' || *text == '\'')
		return *text == '"' ? "\"" : "'";
	if (first && op_starts_with(text, "\xe2\x80\x9c"))
		return "\xe2\x80\x9d";
	return first && op_starts_with(text, "\xe2\x80\x98") ? "\xe2\x80\x99" : NULL;
}

static size_t continuation_at(const char *text)
{
	return *text == '\\' && line_break_at(text + 1) ? 1 + line_break_at(text + 1) : 0;
}

/* Takes one character, which a backslash may protect if it is among the `escapable`. */
static const char *take_character(struct op_assignments *in, struct op_assignment *found,
				  const char *at, const char *escapable)
{
	if (*at == '\\' && at[1] && strchr(escapable, at[1]))
		at++;
	else if (*escapable && (*at == '$' || *at == '`'))
		found->expands = true;
	op_buf_put(&in->value, at, 1);
	return at + 1;
}

/* Returns what follows the closing quote, or NULL if the line has none. */
static const char *take_quoted(struct op_assignments *in, struct op_assignment *found,
			       const char *at, const char *quote)
{
	for (at += strlen(quote); !op_starts_with(at, quote);) {
		if (!*at || line_break_at(at))
			return NULL;
		if (*quote == '"' && continuation_at(at)) {
			at += continuation_at(at);
			in->line++;
		} else {
			at = take_character(in, found, at, *quote == '"' ? "\"\\$`" : "");
		}
	}
	return at + strlen(quote);
}

/* Blanks within a value need no quotes. */
static int take_value(struct op_assignments *in, struct op_assignment *found, const char *at,
		      struct op_error *error)
{
	const char *start = after_blanks(at), *end = at; /* of the value so far */
	bool list = in->is_list(found->key), after_blank = false, joins = true;
	size_t kept = 0; /* the value without its last blanks */

	in->value.len = 0;
	found->expands = *start == '~';
	while (*at && !line_break_at(at) && *at != ';') {
		const char *quote = quote_at(at, at == start);

		if (continuation_at(at)) {
			at += continuation_at(at);
			in->line++;
			continue;
		}
		if (blank_at(at)) {
			op_buf_put(&in->value, at, joins ? 0 : blank_at(at));
			at += blank_at(at);
			after_blank = true;
			continue;
		}
		if (after_blank && begins_more(in, at))
			break;
		joins = list && *at == ',';
		if (joins)
			in->value.len = kept;
		end = quote ? take_quoted(in, found, at, quote)
			    : take_character(in, found, at, "'\"# ;$`");
		if (!end)
			return op_fail(error, EINVAL, "the quote %.*s is not closed",
				       (int)strlen(quote), at);
		at = end;
		kept = in->value.len;
		after_blank = false;
	}
	in->value.len = kept;
	in->at = (size_t)(at - in->text);
	found->start = (size_t)(OP_MIN(start, end) - in->text);
	found->end = (size_t)(end - in->text);
	found->value = op_buf_text(&in->value);
	return in->value.failed ? op_fail_memory(error) : 1;
}

int op_assignments_next(struct op_assignments *in, struct op_assignment *found,
			struct op_error *error)
{
	in->line = in->line ?: 1;
	for (const char *at = in->text + in->at; *(at = after_blanks(at));) {
		/* Only after an assignment is a semicolon the shell's; elsewhere it is a comment's.
		 */
		bool separates = *at == ';' && in->in_line;
		const char *statement = separates ? after_blanks(at + 1) : at;
		const char *value = take_key(statement, found);
		size_t length = strcspn(at, "\r\n");

		if (value) {
			found->line = in->line;
			in->in_line = true;
			return take_value(in, found, value, error);
		}
		if (!ends_line(statement) && *statement != ';' && statement <= at + separates &&
		    !op_starts_with(statement, "//") && !only_exports(statement))
			return op_fail(error, EINVAL, "expected KEY=value, not \"%.*s\"",
				       (int)OP_MIN(length, 200), at);
		at += length + line_break_at(at + length);
		in->line++;
		in->in_line = false;
	}
	return 0;
}

void op_assignments_free(struct op_assignments *in)
{
	op_buf_free(&in->value);
}

void op_assignment_quote(struct op_buf *out, const char *value)
{
	if (!value[strspn(value, ALPHANUMERICS "-_:,./")] && strcmp(value, "//") != 0) {
		op_buf_printf(out, "%s", value);
		return;
	}
	op_buf_put(out, "'", 1);
	for (; *value; value++) {
		if (*value == '\'')
			op_buf_printf(out, "'\\''");
		else
			op_buf_put(out, value, 1);
	}
	op_buf_put(out, "'", 1);
}
