// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A growable byte buffer; a zeroed one is empty. Running out of memory sets `failed` and turns
 * later writes into no-ops, so a writer checks once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libop/base/error.h"
#include "libop/base/util.h"

struct op_buf {
	uint8_t *data;
	size_t len, cap;
	bool failed;
};

/* Room for `size` more bytes, which the caller then adds to `len`. NULL without memory. */
uint8_t *op_buf_reserve(struct op_buf *buf, size_t size);
void op_buf_put(struct op_buf *buf, const void *bytes, size_t size);
/* The low `size` bytes of the value, least significant first. */
void op_buf_le(struct op_buf *buf, uint64_t value, size_t size);
void op_buf_long_varint(struct op_buf *buf, uint64_t value);
OP_PRINTF(2, 3) void op_buf_printf(struct op_buf *buf, const char *format, ...);
/* The contents as a C string; empty after a failure. */
const char *op_buf_text(struct op_buf *buf);
void op_buf_free(struct op_buf *buf);

/* Unsigned LEB128. Every cell of every sample comes this way. */
static inline void op_buf_varint(struct op_buf *buf, uint64_t value)
{
	if (value < 0x80 && buf->len < buf->cap && !buf->failed)
		buf->data[buf->len++] = (uint8_t)value;
	else
		op_buf_long_varint(buf, value);
}

#define op_auto_buf OP_GUARD(op_buf_free)
