// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a condition. Precedence is C's, except that comparisons come after all arithmetic. */
#include <ctype.h>

#include "libop/base/text.h"
#include "libop/trace/condition.h"

struct sign {
	const char *text;
	enum op_term_kind kind;
	unsigned rank;
};

/* One that begins another comes after it. */
static const struct sign infixes[] = {
	{ "||", OP_TERM_OR, 1 },	 { "&&", OP_TERM_AND, 2 },
	{ "==", OP_TERM_EQUAL, 3 },	 { "!=", OP_TERM_UNEQUAL, 3 },
	{ "=~", OP_TERM_MATCH, 3 },	 { "!~", OP_TERM_MISMATCH, 3 },
	{ "<<", OP_TERM_SHIFT_LEFT, 7 }, { ">>", OP_TERM_SHIFT_RIGHT, 7 },
	{ "<=", OP_TERM_AT_MOST, 3 },	 { ">=", OP_TERM_AT_LEAST, 3 },
	{ "<", OP_TERM_LESS, 3 },	 { ">", OP_TERM_GREATER, 3 },
	{ "~", OP_TERM_GLOB, 3 },	 { "|", OP_TERM_BIT_OR, 4 },
	{ "^", OP_TERM_BIT_XOR, 5 },	 { "&", OP_TERM_BIT_AND, 6 },
	{ "+", OP_TERM_ADD, 8 },	 { "-", OP_TERM_SUBTRACT, 8 },
	{ "*", OP_TERM_MULTIPLY, 9 },	 { "/", OP_TERM_DIVIDE, 9 },
	{ "%", OP_TERM_REMAINDER, 9 },
};

/* As in the kernel's filters, `!a == 1` denies the comparison. */
static const struct sign prefixes[] = {
	{ "(", OP_TERM_NUMBER, 0 },
	{ "!", OP_TERM_NOT, 2 },
	{ "-", OP_TERM_NEGATE, 10 },
};

struct parser {
	struct op_condition *condition;
	struct op_error *error;
	const char *at;
	const struct sign *waiting[OP_MAX_TERMS];
	size_t waiting_count;
	bool has_operand;
};

static int expected(struct parser *parser, const char *what)
{
	if (!*parser->at)
		return op_fail(parser->error, EINVAL, "it ends where %s is expected", what);
	return op_fail(parser->error, EINVAL, "%s is expected at \"%s\"", what, parser->at);
}

static const struct sign *take_sign(struct parser *parser, const struct sign *signs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (op_starts_with(parser->at, signs[i].text)) {
			parser->at += strlen(signs[i].text);
			return &signs[i];
		}
	return NULL;
}

static int compile_pattern(struct parser *parser, struct op_term *term)
{
	op_auto_free regex_t *pattern = malloc(sizeof(*pattern));

	if (!pattern)
		return op_fail_memory(parser->error);
	if (regcomp(pattern, term[-1].text, REG_ICASE | REG_NOSUB))
		return op_fail(parser->error, EINVAL, "\"%s\" is not a regular expression",
			       term[-1].text);
	term->pattern = pattern;
	pattern = NULL;
	return 0;
}

/* Emits the waiting operators down to that rank. */
static int reduce(struct parser *parser, unsigned rank)
{
	while (parser->waiting_count && parser->waiting[parser->waiting_count - 1]->rank >= rank) {
		const struct sign *sign = parser->waiting[--parser->waiting_count];
		struct op_term *term = op_vec_add(parser->condition);

		if (!term)
			return op_fail_memory(parser->error);
		term->kind = sign->kind;
		if (term->kind < OP_TERM_MATCH || term->kind > OP_TERM_GLOB)
			continue;
		if (term[-1].kind != OP_TERM_TEXT)
			return op_fail(parser->error, EINVAL, "%s needs a pattern in quotes",
				       sign->text);
		if (term->kind != OP_TERM_GLOB && compile_pattern(parser, term))
			return -1;
	}
	return 0;
}

static int read_operand(struct parser *parser)
{
	const char *start = parser->at, *end = start;
	bool quoted = *start == '"' || *start == '\'';

	if (quoted)
		end = strchr(++start, *parser->at);
	else
		while (isalnum((unsigned char)*end) || *end == '_')
			end++;
	if (!end || end == parser->at)
		return expected(parser, "a field, a number or a text in quotes");
	struct op_term *term = op_vec_add(parser->condition);
	char *rest;

	if (!term || !(term->text = strndup(start, (size_t)(end - start))))
		return op_fail_memory(parser->error);
	if (quoted) {
		term->kind = OP_TERM_TEXT;
	} else if (isdigit((unsigned char)*start)) {
		errno = 0;
		term->number = strtoull(term->text, &rest, 0);
		if (*rest || errno)
			return expected(parser, "a number of 64 bits");
	} else {
		term->kind = !strcmp(term->text, "COMM")  ? OP_TERM_TASK_NAME
			     : !strcmp(term->text, "CPU") ? OP_TERM_CPU
							  : OP_TERM_FIELD;
	}
	parser->at = end + quoted;
	parser->has_operand = true;
	return 0;
}

static int read_token(struct parser *parser)
{
	const struct sign *sign;

	if (!parser->has_operand) {
		sign = take_sign(parser, prefixes, OP_COUNT(prefixes));
		if (!sign)
			return read_operand(parser);
	} else if (*parser->at == ')') {
		if (reduce(parser, 1))
			return -1;
		if (!parser->waiting_count)
			return expected(parser, "an operator");
		parser->waiting_count--;
		parser->at++;
		return 0;
	} else {
		sign = take_sign(parser, infixes, OP_COUNT(infixes));
		if (!sign)
			return expected(parser, "an operator");
		if (reduce(parser, sign->rank))
			return -1;
	}
	parser->waiting[parser->waiting_count++] = sign;
	parser->has_operand = false;
	return 0;
}

int op_condition_parse(struct op_condition *condition, const char *text, struct op_error *error)
{
	struct parser parser = { condition, error, .at = text };

	for (;;) {
		parser.at += strspn(parser.at, " \t\n");
		if (!*parser.at && parser.has_operand)
			break;
		if (condition->len + parser.waiting_count >= OP_MAX_TERMS)
			return op_fail(error, E2BIG, "it exceeds the limit of %d terms",
				       OP_MAX_TERMS);
		if (read_token(&parser))
			return -1;
	}
	if (reduce(&parser, 1))
		return -1;
	return parser.waiting_count ? expected(&parser, "\")\"") : 0;
}

void op_condition_free(struct op_condition *condition)
{
	op_vec_each(term, condition) {
		if (term->pattern)
			regfree(term->pattern);
		free(term->pattern);
		free(term->text);
	}
	op_vec_free(condition);
}
