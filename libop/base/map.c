// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/map.h"

#include <string.h>

#include "libop/base/random.h"

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
	seed = op_random_seed();
}

uint64_t op_hash_seed(void)
{
	return seed;
}

static size_t home(const struct op_map *map, uint64_t key)
{
	return op_mix(key ^ seed) & (map->cap - 1);
}

/* The key's slot, or the free one where it belongs. */
static struct op_map_slot *probe(const struct op_map *map, uint64_t key)
{
	size_t i = home(map, key);

	while (map->slots[i].used && map->slots[i].key != key)
		i = (i + 1) & (map->cap - 1);
	return &map->slots[i];
}

struct op_map_slot *op_map_find(const struct op_map *map, uint64_t key)
{
	struct op_map_slot *slot = map->len ? probe(map, key) : NULL;

	return slot && slot->used ? slot : NULL;
}

static int grow(struct op_map *map)
{
	struct op_map bigger = { .len = map->len, .cap = OP_MAX(map->cap * 2, (size_t)16) };

	bigger.slots = calloc(bigger.cap, sizeof(*bigger.slots));
	if (!bigger.slots)
		return -1;
	op_map_each(slot, map)
		*probe(&bigger, slot->key) = *slot;
	free(map->slots);
	*map = bigger;
	return 0;
}

struct op_map_slot *op_map_put(struct op_map *map, uint64_t key)
{
	struct op_map_slot *slot = op_map_find(map, key);

	if (slot)
		return slot;
	if (map->len * 3 >= map->cap * 2 && grow(map))
		return NULL;
	slot = probe(map, key);
	*slot = (struct op_map_slot){ .key = key, .used = true };
	map->len++;
	return slot;
}

void op_map_remove(struct op_map *map, uint64_t key)
{
	struct op_map_slot *slot = op_map_find(map, key);
	size_t mask = map->cap - 1;

	if (!slot)
		return;
	/* Pull back each follower that could no longer be reached across the hole. */
	size_t hole = (size_t)(slot - map->slots);

	for (size_t i = (hole + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
		if (((i - home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].used = false;
	map->len--;
}

struct op_map_slot *op_map_next(const struct op_map *map, size_t index)
{
	for (; index < map->cap; index++)
		if (map->slots[index].used)
			return &map->slots[index];
	return NULL;
}

void op_map_free(struct op_map *map)
{
	free(map->slots);
	*map = (struct op_map){ 0 };
}

uint64_t op_hash_bytes(uint64_t key, const char *bytes, size_t size)
{
	/* Unmixed, a difference between two keys could cancel one between their first words. */
	uint64_t hash = op_mix(key ^ seed) + size, word;

	for (; size >= 8; size -= 8, bytes += 8) {
		memcpy(&word, bytes, 8);
		hash = op_mix(hash ^ word);
	}
	word = 0;
	memcpy(&word, bytes, size);
	return op_mix(hash ^ word);
}

uint64_t op_hash_text(uint64_t key, const char *text)
{
	return op_hash_bytes(key, text, strlen(text));
}
