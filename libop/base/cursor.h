// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The one bounds-checked reader of foreign bytes. A read past the end sets `failed` and yields
 * zeros from then on, so a parser checks once, before it uses what it has read.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct op_cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct op_cursor op_cursor_over(const void *bytes, size_t size)
{
	return (struct op_cursor){ bytes, size, false };
}

static inline void op_cursor_fail(struct op_cursor *cursor)
{
	cursor->failed = true;
	cursor->left = 0;
}

/* Steps over `size` bytes and returns them, or NULL if there are fewer. */
static inline const uint8_t *op_cursor_take(struct op_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor->left) {
		op_cursor_fail(cursor);
		return NULL;
	}
	if (size) {
		cursor->at += size;
		cursor->left -= size;
	}
	return bytes;
}

/* The next `size` bytes as a cursor of their own. */
static inline struct op_cursor op_cursor_part(struct op_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = op_cursor_take(cursor, size);

	return (struct op_cursor){ bytes, cursor->failed ? 0 : size, cursor->failed };
}

/* A little-endian number of up to 8 bytes. Every supported machine is little-endian too. */
static inline uint64_t op_cursor_le(struct op_cursor *cursor, size_t size)
{
	const uint8_t *bytes = op_cursor_take(cursor, size);
	uint64_t value = 0;

	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "needs a little-endian machine");
	if (size && !cursor->failed)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint16_t op_cursor_u16(struct op_cursor *cursor)
{
	return (uint16_t)op_cursor_le(cursor, 2);
}

static inline uint32_t op_cursor_u32(struct op_cursor *cursor)
{
	return (uint32_t)op_cursor_le(cursor, 4);
}

static inline uint64_t op_cursor_u64(struct op_cursor *cursor)
{
	return op_cursor_le(cursor, 8);
}

/* Unsigned LEB128 that fits 64 bits. */
static inline uint64_t op_cursor_varint(struct op_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; cursor->left && shift < 64; shift += 7) {
		uint8_t byte = *cursor->at++;

		cursor->left--;
		if (shift == 63 && byte > 1)
			break;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	op_cursor_fail(cursor);
	return 0;
}

/* Signed LEB128 of up to ten bytes. */
static inline int64_t op_cursor_signed_varint(struct op_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; cursor->left && shift < 64; shift += 7) {
		uint8_t byte = *cursor->at++;

		cursor->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return (int64_t)(byte & 0x40 ? value | ~UINT64_C(0x7f) << shift : value);
	}
	op_cursor_fail(cursor);
	return 0;
}

/* A NUL-terminated string, in place; "" on failure. */
static inline const char *op_cursor_string(struct op_cursor *cursor)
{
	const uint8_t *end =
		cursor->at && cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;

	if (!end) {
		op_cursor_fail(cursor);
		return "";
	}
	return (const char *)op_cursor_take(cursor, (uint64_t)(end - cursor->at) + 1);
}
