// SPDX-License-Identifier: GPL-2.0-or-later
/* Text for a buffer, made without printf(), which would take most of a report's time. */
#pragma once

#include <string.h>

#include "libop/base/buf.h"

static inline void op_put_text(struct op_buf *buf, const char *text)
{
	op_buf_put(buf, text, strlen(text));
}

/* As many of the character as make `used` columns `width`. */
static inline void op_put_fill(struct op_buf *buf, char fill, size_t used, size_t width)
{
	uint8_t *place = used < width ? op_buf_reserve(buf, width - used) : NULL;

	if (place) {
		memset(place, fill, width - used);
		buf->len += width - used;
	}
}

/* At the right of `width` columns. The base is 10 or 16. */
static inline void op_put_number(struct op_buf *buf, uint64_t value, unsigned base, char fill,
				 size_t width)
{
	char digits[20];
	size_t at = sizeof(digits);

	do {
		digits[--at] = "0123456789abcdef"[base == 16 ? value % 16 : value % 10];
		value = base == 16 ? value / 16 : value / 10;
	} while (value);
	op_put_fill(buf, fill, sizeof(digits) - at, width);
	op_buf_put(buf, digits + at, sizeof(digits) - at);
}

static inline void op_put_signed(struct op_buf *buf, int64_t value)
{
	if (value < 0)
		op_put_text(buf, "-");
	op_put_number(buf, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, ' ', 0);
}
