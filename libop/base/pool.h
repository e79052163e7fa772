// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Interns byte strings: equal strings get the same ID, counting from 1 in order of arrival. The
 * copies never move and end in a NUL. A zeroed pool is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libop/base/vec.h"

struct op_pool_entry {
	const char *bytes;
	uint32_t size, hash;
};

struct op_pool {
	OP_VEC(struct op_pool_entry) entries;
	uint32_t *index;
	size_t index_size;
	OP_VEC(char *) blocks;
	char *spare;
	size_t spare_size;
};

/* The string's ID, or 0 without memory. The string is new if the ID exceeds the former count. */
uint32_t op_pool_add(struct op_pool *pool, const void *bytes, size_t size);
/* The string's ID, or 0 if it has none. */
uint32_t op_pool_find(const struct op_pool *pool, const void *bytes, size_t size);
/* The pool's copy of a C string, or NULL without memory. */
const char *op_pool_string(struct op_pool *pool, const char *text);
void op_pool_free(struct op_pool *pool);

static inline const struct op_pool_entry *op_pool_get(const struct op_pool *pool, uint32_t id)
{
	return &pool->entries.at[id - 1];
}
