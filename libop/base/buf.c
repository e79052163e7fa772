// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/buf.h"

#include <stdarg.h>
#include <string.h>

uint8_t *op_buf_reserve(struct op_buf *buf, size_t size)
{
	if (buf->failed)
		return NULL;
	if (!buf->data || size > buf->cap - buf->len) {
		size_t cap = OP_MAX(buf->len + size, buf->cap * 2 + 64);
		uint8_t *data = size < SIZE_MAX / 4 ? realloc(buf->data, cap) : NULL;

		if (!data) {
			buf->failed = true;
			return NULL;
		}
		buf->data = data;
		buf->cap = cap;
	}
	return buf->data + buf->len;
}

void op_buf_put(struct op_buf *buf, const void *bytes, size_t size)
{
	uint8_t *place = size ? op_buf_reserve(buf, size) : NULL;

	if (place) {
		memcpy(place, bytes, size);
		buf->len += size;
	}
}

void op_buf_le(struct op_buf *buf, uint64_t value, size_t size)
{
	uint8_t bytes[8];

	for (size_t i = 0; i < size; i++, value >>= 8)
		bytes[i] = (uint8_t)value;
	op_buf_put(buf, bytes, size);
}

void op_buf_long_varint(struct op_buf *buf, uint64_t value)
{
	uint8_t *place = op_buf_reserve(buf, 10);

	if (!place)
		return;
	for (; value >= 0x80; value >>= 7)
		*place++ = (uint8_t)(value | 0x80);
	*place++ = (uint8_t)value;
	buf->len = (size_t)(place - buf->data);
}

void op_buf_printf(struct op_buf *buf, const char *format, ...)
{
	op_auto_free char *text = NULL;
	va_list args;

	va_start(args, format);
	int size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0) {
		text = NULL;
		buf->failed = true;
		return;
	}
	op_buf_put(buf, text, (size_t)size);
}

const char *op_buf_text(struct op_buf *buf)
{
	uint8_t *end = op_buf_reserve(buf, 1);

	if (!end)
		return "";
	*end = '\0';
	return (const char *)buf->data;
}

void op_buf_free(struct op_buf *buf)
{
	free(buf->data);
	*buf = (struct op_buf){ 0 };
}
