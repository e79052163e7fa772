// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The index of a segment's generated code (doc/format.md). It tells where each function lies
 * without unpacking anything, and keeps the names apart, since few of them are ever wanted.
 */
#pragma once

#include "libop/store/catalog.h"

/* The payloads of its chunks. A zeroed one is empty. */
struct op_code_index {
	struct op_buf places;
	OP_VEC(struct op_buf) names; /* for each process */
};

/* Fills a zeroed index. -1 without memory. */
int op_code_index_make(struct op_code_index *index, const struct op_catalog *catalog);
void op_code_index_free(struct op_code_index *index);

/* Appends the bytes by which an index knows a process, which are the same in every segment. */
void op_code_index_process(struct op_buf *out, const struct op_catalog *catalog, uint32_t process);

struct op_code_entry {
	struct op_jit_code code;
	uint32_t checksum; /* of the name */
};

uint32_t op_code_checksum(const char *name);

/* The order of a process's entries. Equal ones are one function, which a runtime named twice. */
static inline int op_code_compare(const struct op_code_entry *a, const struct op_code_entry *b)
{
	if (a->code.address != b->code.address)
		return a->code.address < b->code.address ? -1 : 1;
	return OP_COMPARE(a->checksum, b->checksum) ?: OP_COMPARE(a->code.size, b->code.size) ?:
	       OP_COMPARE(a->code.time, b->code.time);
}

/* `entry` must hold the one before, or zeros. It gets neither its process nor its name. */
static inline void op_code_next_entry(struct op_cursor *entries, struct op_code_entry *entry)
{
	entry->code.address += op_cursor_varint(entries);
	entry->code.size = op_cursor_varint(entries);
	entry->code.time = op_cursor_varint(entries);
	entry->code.order = op_cursor_varint(entries);
	entry->checksum = op_cursor_u32(entries);
}
