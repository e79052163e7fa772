// SPDX-License-Identifier: GPL-2.0-or-later
/* Cuts a demangled name down to its scopes. C++ names are spelt as in uftrace, so patterns port. */
#include <ctype.h>
#include <string.h>

#include "libop/base/buf.h"
#include "libop/base/text.h"
#include "libop/calls/pattern.h"
#include "libop/image/demangle.h"

#define INITIALIZER "_GLOBAL__sub_I_"
#define ANONYMOUS "(anonymous namespace)"

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static bool take(const char **text, const char *prefix)
{
	bool found = op_starts_with(*text, prefix);

	*text += found ? strlen(prefix) : 0;
	return found;
}

static void put(struct op_buf *out, const char *text)
{
	op_buf_put(out, text, strlen(text));
}

size_t op_operator_length(const char *text)
{
	static const char *const longer[] = {
		" new[]", " delete[]", " new", " delete", " co_await", "<=>", "<<=",
		">>=",	  "->*",       "()",   "[]",	  "\"\"",      "->",  "<<",
		">>",	  "++",	       "--",   "&&",	  "||",
	};

	for (size_t i = 0; i < OP_COUNT(longer); i++)
		if (op_starts_with(text, longer[i]) &&
		    !(*text == ' ' && is_word(text[strlen(longer[i])])))
			return strlen(longer[i]);
	return *text && strchr("+-*/%^&|~!=<>,", *text) ? 1 + (text[1] == '=') : 0;
}

/* What follows the bracket that closes the one at `text`. */
static const char *past_group(const char *text)
{
	size_t angles = 0, others = 0;

	do {
		if (take(&text, "operator")) {
			text += op_operator_length(text);
			continue;
		}
		char c = *text++;

		/* Comparisons in template arguments have their operands in parentheses. */
		if (strchr("([{", c))
			others++;
		else if (others)
			others -= strchr(")]}", c) != NULL;
		else if (c == '-' && *text == '>')
			text++;
		else if (c == '<' && !(angles && text[-2] == ')' && strchr("(<=", *text)))
			angles++;
		else if (c == '>')
			angles--;
	} while (*text && (angles || others));
	return text;
}

static const char *put_operator(struct op_buf *out, const char *text)
{
	size_t length = op_operator_length(text);

	put(out, "operator");
	op_buf_put(out, text, length);
	if (op_starts_with(text, "\"\" "))
		return text + 3 + strcspn(text + 3, "<([");
	if (length)
		return text + length;
	put(out, "(cast)");
	while (*text && *text != '(')
		text = *text == '<' ? past_group(text) : text + 1;
	return text;
}

/* "{lambda(int)#1}" becomes "$_0", which is also what clang calls it. */
static const char *put_unnamed(struct op_buf *out, const char *text)
{
	const char *end = past_group(text), *number = memrchr(text, '#', (size_t)(end - text));

	if (number && op_starts_with(text, "{lambda"))
		op_buf_printf(out, "$_%lu", strtoul(number + 1, NULL, 10) - 1);
	else
		take(&end, "::");
	return end;
}

static void shorten_cxx(struct op_buf *out, const char *text)
{
	static const char *const aliases[] = { "non-virtual thunk to ", "virtual thunk to ",
					       "covariant return thunk to ",
					       "transaction clone for ",
					       "non-transaction clone for " };

	for (size_t i = 0; i < OP_COUNT(aliases); i++)
		take(&text, aliases[i]);
	if (take(&text, "TLS wrapper function for "))
		put(out, "TLS_wrap::");
	else if (take(&text, "TLS init function for "))
		put(out, "TLS_init::");
	while (*text) {
		size_t word = 0;

		while (is_word(text[word]))
			word++;
		if (word == strlen("operator") && take(&text, "operator")) {
			text = put_operator(out, text);
		} else if (take(&text, ANONYMOUS)) {
			put(out, "_GLOBAL__N_1");
		} else if (*text == '{') {
			text = put_unnamed(out, text);
		} else if (*text == '(') {
			text = past_group(text);
			text += strcspn(text, ":"); /* qualifiers */
		} else if (*text == '<' || *text == '[') {
			text = past_group(text);
		} else if (op_starts_with(text, " <")) {
			text++;
		} else {
			op_buf_put(out, text, word ?: 1);
			text += word ?: 1;
		}
	}
}

/* "<a::B<T> as c::D>::e::<u8>" becomes "<a::B as c::D>::e", and "<a::B>::e" "a::B::e". */
static void shorten_rust(struct op_buf *out, const char *text)
{
	size_t start = out->len;

	for (char last = 0; *text;) {
		if (op_starts_with(text, "::<") && !op_starts_with(text, "::<impl "))
			text = past_group(text + 2);
		else if (*text == '<' && is_word(last))
			text = past_group(text);
		else
			last = *text++, op_buf_put(out, &last, 1);
	}
	if (!*op_buf_text(out))
		return;
	char *name = (char *)out->data + start;
	size_t type = *name == '<' ? strcspn(name + 1, " <>[(&*") : 0;

	if (type && name[1 + type] == '>') {
		memmove(name, name + 1, type);
		memmove(name + type, name + type + 2, out->len - start - type - 2);
		out->len -= 2;
	}
}

/* The older scheme is that of C++, with a hash for the last scope. */
static bool is_rust(const char *mangled)
{
	for (const char *hash = mangled; (hash = strstr(hash, "17h")); hash++)
		if (strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E' &&
		    (!hash[20] || hash[20] == '.'))
			return true;
	return op_starts_with(mangled, "_R");
}

const char *op_short_name(struct op_pool *pool, const char *mangled)
{
	OP_GUARD(op_pool_free) struct op_pool scratch = { 0 };
	op_auto_buf struct op_buf out = { 0 };
	const char *name = mangled;

	if (take(&name, INITIALIZER))
		put(&out, INITIALIZER);
	if (!op_starts_with(name, "_Z") && !op_starts_with(name, "_R"))
		return op_pool_string(pool, mangled);
	const char *full = op_demangle(&scratch, name, OP_DEMANGLE_BARE);

	if (!full)
		return NULL;
	if (strcmp(full, name) == 0)
		return op_pool_string(pool, mangled);
	if (is_rust(name))
		shorten_rust(&out, full);
	else
		shorten_cxx(&out, full);
	const char *text = op_buf_text(&out);

	return out.failed ? NULL : op_pool_string(pool, *text ? text : mangled);
}
