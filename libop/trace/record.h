// SPDX-License-Identifier: GPL-2.0-or-later
/* An event of a trace, or a gap among them, and the values of an event's fields. */
#pragma once

#include "libop/trace/file.h"

enum op_trace_kind {
	OP_TRACE_EVENT,
	OP_TRACE_LOSS,	 /* the kernel lost events of this CPU just before this time */
	OP_TRACE_DAMAGE, /* the file did */
};

struct op_trace_record {
	enum op_trace_kind kind;
	uint64_t time;
	uint32_t instance, cpu;
	uint32_t stream; /* the index of its extent */
	uint64_t lost;	 /* 0 if the number is unknown */

	/* The rest is for events. All of the type's fields lie within the data. */
	const struct op_trace_file *file;
	const struct op_trace_type *type;
	const uint8_t *data;
	uint32_t size;
	uint32_t task;
	const char *task_name;
};

static inline uint64_t op_trace_number_at(const struct op_trace_record *record, uint32_t offset,
					  uint32_t size)
{
	struct op_cursor from = op_cursor_over(record->data, record->size);

	op_cursor_take(&from, offset);
	return op_trace_take(record->file, &from, size);
}

/* The value of an OP_FIELD_NUMBER, with its sign extended. */
static inline uint64_t op_trace_number(const struct op_trace_record *record,
				       const struct op_trace_field *field)
{
	uint64_t value = op_trace_number_at(record, field->offset, field->size);

	return field->is_signed ? op_signed_bits(value, 8 * field->size) : value;
}

static inline uint64_t op_trace_known(const struct op_trace_record *record, unsigned which)
{
	return op_trace_number(record, record->type->known[which]);
}

/* The contents of any other field. */
static inline struct op_cursor op_trace_bytes(const struct op_trace_record *record,
					      const struct op_trace_field *field)
{
	struct op_cursor from = op_cursor_over(record->data, record->size);

	if (field->place < OP_FIELD_DYNAMIC) {
		op_cursor_take(&from, field->offset);
		return op_cursor_part(&from, OP_MIN(field->size ?: from.left, from.left));
	}
	uint64_t where = op_trace_number_at(record, field->offset, 4);

	op_cursor_take(&from, field->place == OP_FIELD_RELATIVE ? field->offset + 4 : 0);
	op_cursor_take(&from, where & 0xffff);
	return op_cursor_part(&from, where >> 16);
}

/* The same, up to the first NUL. */
static inline struct op_cursor op_trace_text(const struct op_trace_record *record,
					     const struct op_trace_field *field)
{
	struct op_cursor text = op_trace_bytes(record, field);

	if (!text.left || !text.at)
		return op_cursor_over("", 0);
	return op_cursor_over(text.at, strnlen((const char *)text.at, text.left));
}
