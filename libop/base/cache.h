/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ~/.cache/oprism, for what is slow to work out and safe to lose. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define OP_MAX_CACHE_SIZE (UINT64_C(1) << 30)

/* Opens the directory if it is this user's alone: under sudo, HOME may be another's. Else -1. */
int op_cache_open(void);
/* Maps an entry that has exactly this size, and counts it as used. NULL if there is none. */
void *op_cache_map(int cache, const char *name, size_t size);
/* Stores an entry if it can, and drops the least recently used ones beyond the cache's size. */
void op_cache_store(int cache, const char *name, const void *bytes, size_t size);
