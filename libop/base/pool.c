// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/pool.h"

#include <string.h>

#include "libop/base/map.h"

enum {
	BLOCK_SIZE = 16 * 1024
};

static int grow_index(struct op_pool *pool)
{
	size_t size = pool->index_size ? pool->index_size * 2 : 64;
	uint32_t *index = calloc(size, sizeof(*index));

	if (!index)
		return -1;
	for (size_t n = 0; n < pool->entries.len; n++) {
		size_t i = pool->entries.at[n].hash & (size - 1);

		while (index[i])
			i = (i + 1) & (size - 1);
		index[i] = (uint32_t)n + 1;
	}
	free(pool->index);
	pool->index = index;
	pool->index_size = size;
	return 0;
}

static char *copy(struct op_pool *pool, const void *bytes, size_t size)
{
	if (size >= pool->spare_size) {
		size_t block_size = OP_MAX(size + 1, (size_t)BLOCK_SIZE);
		char *block = malloc(block_size);

		if (!block || op_vec_push(&pool->blocks, block)) {
			free(block);
			return NULL;
		}
		pool->spare = block;
		pool->spare_size = block_size;
	}
	char *place = memcpy(pool->spare, bytes, size);

	place[size] = '\0';
	pool->spare += size + 1;
	pool->spare_size -= size + 1;
	return place;
}

/* The place in the index that has the string's ID, or that would have it. */
static size_t probe(const struct op_pool *pool, const void *bytes, struct op_pool_entry entry)
{
	size_t mask = pool->index_size - 1, i = entry.hash & mask;

	for (; pool->index[i]; i = (i + 1) & mask) {
		const struct op_pool_entry *other = op_pool_get(pool, pool->index[i]);

		if (other->hash == entry.hash && other->size == entry.size &&
		    memcmp(other->bytes, bytes, entry.size) == 0)
			break;
	}
	return i;
}

uint32_t op_pool_find(const struct op_pool *pool, const void *bytes, size_t size)
{
	if (size > INT32_MAX || !pool->index_size)
		return 0;
	struct op_pool_entry entry = { .size = (uint32_t)size,
				       .hash = (uint32_t)op_hash_bytes(0, bytes, size) };

	return pool->index[probe(pool, bytes, entry)];
}

uint32_t op_pool_add(struct op_pool *pool, const void *bytes, size_t size)
{
	if (size > INT32_MAX || pool->entries.len >= INT32_MAX)
		return 0;
	if (pool->entries.len * 2 >= pool->index_size && grow_index(pool))
		return 0;

	struct op_pool_entry entry = { .size = (uint32_t)size,
				       .hash = (uint32_t)op_hash_bytes(0, bytes, size) };
	size_t i = probe(pool, bytes, entry);

	if (pool->index[i])
		return pool->index[i];
	entry.bytes = copy(pool, bytes, size);
	if (!entry.bytes || op_vec_push(&pool->entries, entry))
		return 0;
	pool->index[i] = (uint32_t)pool->entries.len;
	return pool->index[i];
}

const char *op_pool_string(struct op_pool *pool, const char *text)
{
	uint32_t id = op_pool_add(pool, text, strlen(text));

	return id ? op_pool_get(pool, id)->bytes : NULL;
}

void op_pool_free(struct op_pool *pool)
{
	op_vec_each(block, &pool->blocks)
		free(*block);
	op_vec_free(&pool->blocks);
	op_vec_free(&pool->entries);
	free(pool->index);
	*pool = (struct op_pool){ 0 };
}
