// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The index of a segment's generated code (doc/format.md). It tells where each function lies
 * without unpacking anything, and keeps the names apart, since few of them are ever wanted.
 */
#pragma once

#include "libop/store/catalog.h"

/* The payloads of its two chunks. A zeroed one is empty. */
struct op_code_index {
	struct op_buf places, names;
};

/* Replaces the index with that of the catalog. -1 without memory. */
int op_code_index_make(struct op_code_index *index, const struct op_catalog *catalog);
void op_code_index_free(struct op_code_index *index);

/* Appends the bytes by which an index knows a process, which are the same in every segment. */
void op_code_index_process(struct op_buf *out, const struct op_catalog *catalog, uint32_t process);

/* The functions of one process. */
struct op_code_group {
	struct op_cursor process, entries;
	uint64_t count;
};

static inline struct op_code_group op_code_next_group(struct op_cursor *places)
{
	struct op_code_group group;

	group.process = op_cursor_part(places, op_cursor_varint(places));
	group.count = op_cursor_varint(places);
	group.entries = op_cursor_part(places, op_cursor_varint(places));
	return group;
}

/* `code` must hold the entry before, or zeros. Returns the checksum of the name. */
static inline uint32_t op_code_next_entry(struct op_cursor *entries, struct op_jit_code *code)
{
	code->address += op_cursor_varint(entries);
	code->size = op_cursor_varint(entries);
	code->time = op_cursor_varint(entries);
	code->order = op_cursor_varint(entries);
	return op_cursor_u32(entries);
}
