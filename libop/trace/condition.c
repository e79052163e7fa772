// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks a condition against an event's fields, and works it out for a record. */
#include "libop/trace/condition.h"

#include <fnmatch.h>

enum sort {
	MISSING,
	NUMBER,
	ADDRESS, /* a number that may be compared with a function's name */
	TEXT,
	ARRAY,
};

/* Wide enough to order signed and unsigned fields alike. */
struct value {
	__int128 number;
	struct op_cursor text;
	enum sort sort;
};

static enum sort sort_of(const struct op_term *term, const struct op_trace_field *field,
			 unsigned long_size)
{
	if (term->kind != OP_TERM_FIELD)
		return term->kind == OP_TERM_TEXT || term->kind == OP_TERM_TASK_NAME ? TEXT
										     : NUMBER;
	if (!field)
		return MISSING;
	if (field->place != OP_FIELD_NUMBER)
		return field->is_text ? TEXT : ARRAY;
	return field->size == long_size && !field->is_signed ? ADDRESS : NUMBER;
}

static bool takes_text(enum op_term_kind kind)
{
	return kind >= OP_TERM_EQUAL && kind <= OP_TERM_GLOB;
}

static bool go_together(enum op_term_kind kind, enum sort left, enum sort right)
{
	if (left != TEXT && right != TEXT)
		return true;
	return takes_text(kind) && left != NUMBER && right != NUMBER;
}

int op_condition_check(const struct op_condition *condition,
		       const struct op_trace_field *const *fields, unsigned long_size,
		       struct op_error *error)
{
	enum sort stack[OP_MAX_TERMS + 1] = { MISSING };
	size_t top = 0;
	bool sound = true;

	for (size_t i = 0; i < condition->len; i++) {
		const struct op_term *term = &condition->at[i];

		if (term->kind < OP_TERM_NOT) {
			stack[++top] = sort_of(term, fields[i], long_size);
			if (stack[top] == ARRAY)
				return op_fail(error, EINVAL,
					       "%s is an array, which cannot be compared",
					       term->text);
			continue;
		}
		enum sort right = stack[top];

		top -= term->kind >= OP_TERM_OR && top;
		sound &= go_together(term->kind, stack[top], right);
		stack[top] = NUMBER;
	}
	if (!sound || stack[top] == TEXT)
		return op_fail(error, EINVAL,
			       "it mixes a text with numbers; a field has the value that was "
			       "recorded, not the word that is printed for it");
	return 0;
}

static struct value number(__int128 value)
{
	bool fits = value >= INT64_MIN && value <= UINT64_MAX;

	return (struct value){ .sort = fits ? NUMBER : MISSING, .number = fits ? value : 0 };
}

static struct value text(const char *string)
{
	return (struct value){ .sort = TEXT, .text = op_cursor_over(string, strlen(string)) };
}

static struct value operand(const struct op_term *term, const struct op_trace_field *field,
			    const struct op_trace_record *record)
{
	if (term->kind == OP_TERM_NUMBER || term->kind == OP_TERM_CPU)
		return number(term->kind == OP_TERM_CPU ? record->cpu : term->number);
	if (term->kind != OP_TERM_FIELD)
		return text(term->kind == OP_TERM_TEXT ? term->text : record->task_name);
	if (!field)
		return (struct value){ .sort = MISSING };
	if (field->is_text)
		return (struct value){ .sort = TEXT, .text = op_trace_text(record, field) };
	uint64_t bits = op_trace_number(record, field);

	return field->is_signed ? number((int64_t)bits) : number(bits);
}

static bool compare_texts(const struct op_term *term, struct value left, struct value right,
			  struct op_trace_names *names)
{
	struct op_trace_hex room;

	if (left.sort != TEXT)
		left = text(op_trace_function_name(names, (uint64_t)left.number, &room));
	else if (right.sort != TEXT)
		right = text(op_trace_function_name(names, (uint64_t)right.number, &room));
	op_auto_free char *subject = strndup((const char *)left.text.at ?: "", left.text.left);

	if (!subject)
		return false;
	if (term->pattern)
		return !regexec(term->pattern, subject, 0, NULL, 0) ==
		       (term->kind == OP_TERM_MATCH);
	if (term->kind == OP_TERM_GLOB)
		return !fnmatch(term[-1].text, subject, 0);
	bool same = left.text.left == right.text.left &&
		    (!right.text.left || !memcmp(subject, right.text.at, right.text.left));

	return same == (term->kind == OP_TERM_EQUAL);
}

static struct value calculate(enum op_term_kind kind, __int128 a, __int128 b)
{
	const struct value nothing = { .sort = MISSING };
	__int128 product;

	switch (kind) {
	case OP_TERM_EQUAL: /* -1 equals an unsigned field with all 64 bits set */
		return number((uint64_t)a == (uint64_t)b);
	case OP_TERM_UNEQUAL:
		return number((uint64_t)a != (uint64_t)b);
	case OP_TERM_LESS:
		return number(a < b);
	case OP_TERM_AT_MOST:
		return number(a <= b);
	case OP_TERM_GREATER:
		return number(a > b);
	case OP_TERM_AT_LEAST:
		return number(a >= b);
	case OP_TERM_BIT_OR:
		return number(a | b);
	case OP_TERM_BIT_XOR:
		return number(a ^ b);
	case OP_TERM_BIT_AND:
		return number(a & b);
	case OP_TERM_SHIFT_LEFT:
		return b < 0 || b > 63 ? nothing : number((uint64_t)a << b);
	case OP_TERM_SHIFT_RIGHT:
		return b < 0 || b > 63 ? nothing : number(a >> b);
	case OP_TERM_ADD:
		return number(a + b);
	case OP_TERM_SUBTRACT:
		return number(a - b);
	case OP_TERM_MULTIPLY:
		product = (__int128)((unsigned __int128)a * (unsigned __int128)b);
		return a && product / a != b ? nothing : number(product);
	case OP_TERM_DIVIDE:
		return b ? number(a / b) : nothing;
	case OP_TERM_REMAINDER:
		return b ? number(a % b) : nothing;
	default:
		return nothing;
	}
}

static struct value combine(const struct op_term *term, struct value left, struct value right,
			    struct op_trace_names *names)
{
	if (term->kind == OP_TERM_OR)
		return number(left.number || right.number);
	if (term->kind == OP_TERM_AND)
		return number(left.number && right.number);
	if (left.sort == MISSING || right.sort == MISSING)
		return (struct value){ .sort = MISSING };
	if (left.sort == TEXT || right.sort == TEXT)
		return number(compare_texts(term, left, right, names));
	return calculate(term->kind, left.number, right.number);
}

bool op_condition_holds(const struct op_condition *condition,
			const struct op_trace_field *const *fields,
			const struct op_trace_record *record, struct op_trace_names *names)
{
	struct value stack[OP_MAX_TERMS + 1];
	size_t top = 0;

	stack[0] = number(true);
	for (size_t i = 0; i < condition->len; i++) {
		const struct op_term *term = &condition->at[i];

		if (term->kind < OP_TERM_NOT) {
			stack[++top] = operand(term, fields[i], record);
		} else if (term->kind == OP_TERM_NOT) {
			stack[top] = number(!stack[top].number);
		} else if (term->kind == OP_TERM_NEGATE) {
			stack[top] = stack[top].sort ? number(-stack[top].number) : stack[top];
		} else if (top) {
			top--;
			stack[top] = combine(term, stack[top], stack[top + 1], names);
		}
	}
	return stack[top].number;
}
