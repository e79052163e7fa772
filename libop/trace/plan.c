// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/plan.h"

#include <ctype.h>
#include <event-parse.h>

#include "libop/base/text.h"
#include "libop/trace/put.h"

enum {
	MAX_WIDTH = 64
};

static bool keeps_value(const char *cast)
{
	return op_ends_with(cast, "*") || !strcmp(cast, "unsigned long") ||
	       !strcmp(cast, "unsigned long long") || !strcmp(cast, "long long");
}

/* Takes REC->name[NUMBER]. */
static bool find_element(const struct op_trace_type *type, const struct tep_print_arg_op *op,
			 struct op_trace_field *found)
{
	uint64_t index;

	if (strcmp(op->op, "[") != 0 || op->left->type != TEP_PRINT_FIELD ||
	    op->right->type != TEP_PRINT_ATOM || !op->left->field.field ||
	    !op_parse_number(op->right->atom.atom, UINT16_MAX, &index))
		return false;
	const struct op_trace_field *array = op_trace_field(type, op->left->field.name);
	uint32_t size = op->left->field.field->elementsize;

	if (!array || array->place != OP_FIELD_ARRAY || (size != 4 && size != 8) ||
	    (index + 1) * size > array->size)
		return false;
	*found = (struct op_trace_field){ .offset = array->offset + (uint32_t)index * size,
					  .size = size,
					  .is_signed = array->is_signed };
	return true;
}

static bool find_field(const struct op_trace_type *type, const struct tep_print_arg *arg,
		       struct op_trace_field *found)
{
	const struct op_trace_field *field = NULL;

	while (arg->type == TEP_PRINT_TYPE && keeps_value(arg->typecast.type))
		arg = arg->typecast.item;
	if (arg->type == TEP_PRINT_OP)
		return find_element(type, &arg->op, found);
	if (arg->type == TEP_PRINT_FIELD)
		field = op_trace_field(type, arg->field.name);
	else if (arg->type == TEP_PRINT_STRING)
		field = op_trace_field(type, arg->string.string);
	if (field)
		*found = *field;
	return field && (field->place >= OP_FIELD_DYNAMIC) == (arg->type == TEP_PRINT_STRING);
}

/* Reads what follows a '%'. Returns the rest, or NULL. */
static const char *read_conversion(const char *at, unsigned long_size, struct op_plan_step *step)
{
	char *end;

	step->fill = *at == '0' ? '0' : ' ';
	if (isdigit((unsigned char)*at)) {
		unsigned long width = strtoul(at, &end, 10);

		if (width > MAX_WIDTH)
			return NULL;
		step->width = (uint8_t)width;
		at = end;
	}
	step->bits = 32;
	if (op_starts_with(at, "ll") || op_starts_with(at, "hh")) {
		step->bits = *at == 'l' ? 64 : 8;
		at += 2;
	} else if (*at && strchr("lzLh", *at)) {
		step->bits = *at == 'L' ? 64 : *at == 'h' ? 16 : (uint8_t)(8 * long_size);
		at++;
	}
	if (!*at || !strchr(step->width ? "diux" : "diuxcsp", *at))
		return NULL;
	step->conversion = *at++;
	if (step->conversion != 'p')
		return at;
	step->bits = (uint8_t)(8 * long_size);
	if (*at && strchr("sfSF", *at))
		step->conversion = islower((unsigned char)*at++) ? 'f' : 'F';
	return isalnum((unsigned char)*at) ? NULL : at;
}

bool op_plan_make(struct op_plan *plan, const struct op_trace_type *type,
		  const struct tep_event *event, unsigned long_size)
{
	const struct tep_print_arg *arg = event->print_fmt.args;
	const char *at = event->print_fmt.format;

	if (!at || event->handler || event->flags)
		return false;
	while (*at) {
		struct op_plan_step step = { .text_end = plan->text.len };

		if (*at == '\\' && at[1] != '"')
			return false;
		if (*at != '%' || at[1] == '%') {
			at += *at == '%' || *at == '\\';
			op_buf_put(&plan->text, at++, 1);
			continue;
		}
		at = read_conversion(at + 1, long_size, &step);
		if (!at || !arg || !find_field(type, arg, &step.field) ||
		    (step.conversion == 's' ? !step.field.is_text
					    : step.field.place != OP_FIELD_NUMBER) ||
		    op_vec_push(&plan->steps, step))
			return false;
		arg = arg->next;
	}
	return op_buf_reserve(&plan->text, 1);
}

static void put_decimal(struct op_buf *out, int64_t value, const struct op_plan_step *step)
{
	if (value >= 0)
		op_put_number(out, (uint64_t)value, 10, step->fill, step->width);
	else if (!step->width)
		op_put_signed(out, value);
	else
		op_buf_printf(out, step->fill == '0' ? "%0*lld" : "%*lld", step->width,
			      (long long)value);
}

static void put_address(struct op_buf *out, uint64_t address, char conversion,
			struct op_trace_names *names)
{
	const struct op_trace_symbol *symbol =
		conversion == 'p' ? NULL : op_trace_symbol(names, address);

	if (conversion == 'p' && !address) {
		op_put_text(out, "(nil)");
		return;
	}
	if (symbol)
		op_put_text(out, symbol->name);
	if (symbol && conversion == 'f')
		return;
	op_put_text(out, symbol ? "+0x" : "0x");
	op_put_number(out, address - (symbol ? symbol->address : 0), 16, ' ', 0);
}

static void put_value(struct op_buf *out, uint64_t value, const struct op_plan_step *step,
		      struct op_trace_names *names)
{
	value &= UINT64_MAX >> (64 - step->bits);
	if (step->conversion == 'd' || step->conversion == 'i')
		put_decimal(out, (int64_t)op_signed_bits(value, step->bits), step);
	else if (step->conversion == 'u' || step->conversion == 'x')
		op_put_number(out, value, step->conversion == 'x' ? 16 : 10, step->fill,
			      step->width);
	else if (step->conversion == 'c')
		op_buf_le(out, value, (uint8_t)value != 0);
	else
		put_address(out, value, step->conversion, names);
}

void op_plan_print(const struct op_plan *plan, const struct op_trace_record *record,
		   struct op_trace_names *names, struct op_buf *out)
{
	size_t done = 0;

	op_vec_each(step, &plan->steps) {
		op_buf_put(out, plan->text.data + done, step->text_end - done);
		done = step->text_end;
		if (step->conversion == 's') {
			struct op_cursor text = op_trace_text(record, &step->field);

			op_buf_put(out, text.at, text.left);
		} else {
			put_value(out, op_trace_number(record, &step->field), step, names);
		}
	}
	op_buf_put(out, plan->text.data + done, plan->text.len - done);
}

void op_plan_free(struct op_plan *plan)
{
	op_buf_free(&plan->text);
	op_vec_free(&plan->steps);
}
