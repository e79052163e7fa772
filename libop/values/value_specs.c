// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/value_specs.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "libop/base/text.h"

#define MAX_POSITION 1000

struct parser {
	const char *at;
	bool result;
	unsigned long_doubles; /* so far */
	struct op_value_spec spec;
};

static bool take(struct parser *parser, const char *word)
{
	bool found = strncasecmp(parser->at, word, strlen(word)) == 0;

	parser->at += found ? strlen(word) : 0;
	return found;
}

/* 0 if there is none, and beyond MAX_POSITION if it is. */
static unsigned take_number(struct parser *parser)
{
	unsigned number = 0;

	for (; isdigit((unsigned char)*parser->at); parser->at++)
		if (number <= MAX_POSITION)
			number = 10 * number + (unsigned)(*parser->at - '0');
	return number;
}

/* The parsers return what is wrong, or NULL. */

static const char *parse_size(struct parser *parser)
{
	struct op_scalar *scalar = &parser->spec.scalar;

	if (!isdigit((unsigned char)*parser->at))
		return NULL;
	unsigned bits = take_number(parser);

	scalar->size = (uint8_t)(bits / 8);
	if (scalar->style == OP_STYLE_FLOAT)
		return bits == 32 || bits == 64 || bits == 80
			       ? NULL
			       : "a floating-point number has 32, 64 or 80 bits";
	return bits == 8 || bits == 16 || bits == 32 || bits == 64
		       ? NULL
		       : "the size is 8, 16, 32 or 64 bits";
}

static const char *parse_format(struct parser *parser)
{
	static const char letters[] = "diuxcfsSp";
	static const struct op_scalar formats[] = {
		{ OP_CAPTURE_BITS, OP_STYLE_GUESSED, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_SIGNED, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_UNSIGNED, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_PLAIN, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_CHARACTER, 1, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_FLOAT, 8, 0 },
		{ OP_CAPTURE_STRING, OP_STYLE_PLAIN, 8, 0 },
		{ OP_CAPTURE_STD_STRING, OP_STYLE_PLAIN, 8, 0 },
		{ OP_CAPTURE_POINTER, OP_STYLE_PLAIN, 8, 0 },
	};
	const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;

	if (isdigit((unsigned char)*parser->at))
		return parse_size(parser);
	if (parser->spec.scalar.style == OP_STYLE_FLOAT && *parser->at != 'f')
		return "fparg takes only a size, as in fparg1/32";
	if (!letter)
		return "the format is one of d, i, u, x, c, f, s, S and p";
	parser->spec.scalar = formats[letter - letters];
	parser->at++;
	return parse_size(parser);
}

static const char *parse_place(struct parser *parser)
{
	static const char *const registers[] = { "rdi", "rsi", "rdx", "rcx", "r8", "r9" };
	struct op_value_spec *spec = &parser->spec;

	if (parser->result)
		return "the place of a result cannot be chosen";
	if (take(parser, "stack")) {
		take(parser, "+");
		unsigned word = take_number(parser);

		spec->place = (struct op_place){ OP_IN_STACK, 8 * (word - 1) };
		return word && word <= MAX_POSITION
			       ? NULL
			       : "the words on the stack count from %stack+1 to %stack+1000";
	}
	if (spec->scalar.size == OP_X87_SIZE)
		return "an argument of 80 bits is always on the stack";
	if (take(parser, "xmm") && isdigit((unsigned char)*parser->at)) {
		spec->place = (struct op_place){ OP_IN_VECTOR, take_number(parser) };
		if (spec->scalar.kind != OP_CAPTURE_BITS)
			return "a vector register holds no pointer";
		return spec->place.index < OP_VECTOR_REGISTERS ? NULL : "the last register is xmm7";
	}
	for (uint32_t i = 0; parser->at[-1] == '%' && i < OP_COUNT(registers); i++) {
		spec->place = (struct op_place){ OP_IN_INTEGER, i };
		if (take(parser, registers[i]))
			return NULL;
	}
	return "the place is rdi, rsi, rdx, rcx, r8, r9, xmm0 to xmm7, or stack+N";
}

/* Right if no argument of another class is on the stack. */
static struct op_place usual_place(struct parser *parser, unsigned index)
{
	bool is_float = parser->spec.scalar.style == OP_STYLE_FLOAT;
	unsigned registers = is_float ? OP_VECTOR_REGISTERS : OP_INTEGER_REGISTERS;

	if (is_float && parser->spec.scalar.size == OP_X87_SIZE)
		return parser->result
			       ? (struct op_place){ OP_IN_X87, 0 }
			       : (struct op_place){ OP_IN_STACK, 16 * parser->long_doubles++ };
	if (index >= registers)
		return (struct op_place){ OP_IN_STACK, 8 * (index - registers) };
	return (struct op_place){ is_float ? OP_IN_VECTOR : OP_IN_INTEGER, index };
}

static const char *parse_spec(struct parser *parser)
{
	unsigned position = 1;
	const char *fault = NULL;

	parser->spec.scalar = (struct op_scalar){ OP_CAPTURE_BITS, OP_STYLE_GUESSED, 8, 0 };
	if (parser->result) {
		if (!take(parser, "retval"))
			return "expected retval; arguments belong to -A";
	} else {
		if (take(parser, "fparg"))
			parser->spec.scalar.style = OP_STYLE_FLOAT;
		else if (!take(parser, "arg"))
			return "expected argN or fpargN; the result belongs to -R";
		position = take_number(parser);
		if (!position || position > MAX_POSITION)
			return "arguments are numbered from 1 to 1000";
	}
	if (take(parser, "/") && (fault = parse_format(parser)))
		return fault;
	parser->spec.place = usual_place(parser, position - 1);
	if (take(parser, "%") && (fault = parse_place(parser)))
		return fault;
	return *parser->at ? "expected the form NAME[/FORMAT[SIZE]][%PLACE]" : NULL;
}

static int add_function(struct op_value_specs *specs, char *text, bool result,
			struct op_error *error)
{
	struct parser parser = { .result = result, .spec.pattern = specs->patterns.len };
	const char *option = result ? "-R" : "-A", *pattern = strsep(&text, "@");

	if (op_patterns_add(&specs->patterns, option, pattern, error))
		return -1;
	parser.spec.is_automatic = !text;
	for (unsigned count = 1;; count++) {
		const char *spec = parser.at = strsep(&text, ",");
		const char *fault = spec ? parse_spec(&parser) : NULL;

		if (fault)
			return op_fail(error, EINVAL, "%s '%s@%s': %s.", option, pattern, spec,
				       fault);
		if (count > (result ? 1 : OP_MAX_CAPTURES))
			return op_fail(error, EINVAL,
				       "%s '%s' names too many values: the limit is %d.", option,
				       pattern, count - 1);
		if (op_vec_push(&specs->specs, parser.spec))
			return op_fail_memory(error);
		if (!text)
			return 0;
	}
}

int op_value_specs_add(struct op_value_specs *specs, const char *text, bool result,
		       struct op_error *error)
{
	op_auto_free char *copy = strdup(text);
	size_t former = specs->specs.len;

	if (!copy)
		return op_fail_memory(error);
	specs->are_results = result;
	for (char *rest = copy; rest;) {
		if (add_function(specs, strsep(&rest, ";"), result, error)) {
			specs->specs.len = former;
			return -1;
		}
	}
	return 0;
}

enum op_wanted op_value_specs_apply(struct op_value_specs *specs, const char *mangled,
				    const char *short_name, struct op_value_list *list)
{
	const struct op_value_spec *chosen[OP_MAX_CAPTURES + 1];
	size_t count = 0, pattern = SIZE_MAX;
	bool matches = false, is_automatic = false;

	op_vec_each(spec, &specs->specs) {
		size_t at = 0;

		if (spec->pattern != pattern)
			matches = op_pattern_matches(&specs->patterns.at[spec->pattern], mangled,
						     short_name);
		pattern = spec->pattern;
		is_automatic |= matches && spec->is_automatic;
		if (!matches || spec->is_automatic)
			continue;
		/* A later word on the same value replaces the earlier. */
		while (at < count && !specs->are_results &&
		       (chosen[at]->place.in != spec->place.in ||
			chosen[at]->place.index != spec->place.index))
			at++;
		if (at < OP_COUNT(chosen)) {
			chosen[at] = spec;
			count += at == count;
		}
	}
	for (size_t i = 0; i < count && op_value_list_has_room(list, 1); i++)
		op_value_list_add(list, chosen[i]->scalar, chosen[i]->place, 0);
	return count ? OP_WANTED_BY_HAND : is_automatic ? OP_WANTED_AUTOMATIC : OP_WANTED_NOT;
}

void op_value_specs_free(struct op_value_specs *specs)
{
	op_patterns_free(&specs->patterns);
	op_vec_free(&specs->specs);
}
