/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the segments of a session directory hold. Each is read once, for as long as it is the same.
 */
#pragma once

#include "libop/base/map.h"
#include "libop/store/summary.h"

struct op_holding {
	char *name;
	uint64_t size, modified;
	bool growing;
	bool foreign; /* it could not be read, as when it is of a later version */
	bool by_daemon;
	struct op_summary summary;
	uint64_t boot;		 /* op_boot_key(); 0 if its clock is not known */
	uint64_t clock_offset;	 /* 0 without a boot */
	OP_VEC(uint64_t) copies; /* op_copy_key() of each that it needs */

	/* See ages.h. */
	uint64_t seniority, age;
	uint64_t listing; /* the last that found it */
};

struct op_holdings {
	struct op_holding **at;
	size_t len, cap;
};

/* A zeroed one is empty. */
struct op_inventory {
	struct op_holdings current, others; /* by their session */
	bool partial; /* something could not be read, so it may need any copy */
	struct op_map known;
	uint64_t listings;
};

static inline uint64_t op_boot_key(const char *boot_id)
{
	return op_hash_text(0, boot_id) | 1;
}

static inline uint64_t op_copy_key(const char *name)
{
	return op_hash_text(0, name);
}

/* `current` is that session's directory, or -1. Returns -1 without memory. */
int op_inventory_update(struct op_inventory *inventory, int samples, int current);
void op_inventory_free(struct op_inventory *inventory);
