// SPDX-License-Identifier: GPL-2.0-or-later
/* A hash map from 64-bit keys to a number or a pointer. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libop/base/util.h"

struct op_map_slot {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct op_map {
	struct op_map_slot *slots;
	size_t len, cap;
};

/* Slots move when the map changes. */
struct op_map_slot *op_map_find(const struct op_map *map, uint64_t key);
/* Finds the key, or adds it with a zero value. NULL without memory. */
struct op_map_slot *op_map_put(struct op_map *map, uint64_t key);
void op_map_remove(struct op_map *map, uint64_t key);
void op_map_free(struct op_map *map);

static inline void *op_map_pointer(const struct op_map *map, uint64_t key)
{
	struct op_map_slot *slot = op_map_find(map, key);

	return slot ? slot->pointer : NULL;
}

/* The first used slot at or after `index`. */
struct op_map_slot *op_map_next(const struct op_map *map, size_t index);

/* Visits the slots in an order that differs from run to run. The map must not change meanwhile. */
#define op_map_each(slot, map)                                                                     \
	for (struct op_map_slot *slot = op_map_next(map, 0); slot;                                 \
	     slot = op_map_next(map, (size_t)(slot - (map)->slots) + 1))

#define op_auto_map OP_GUARD(op_map_free)

/* Chosen at random once per process, so that a crafted file cannot make its keys collide. */
uint64_t op_hash_seed(void);
/* These fold bytes, or a string, into a key. */
uint64_t op_hash_bytes(uint64_t key, const char *bytes, size_t size);
uint64_t op_hash_text(uint64_t key, const char *text);
