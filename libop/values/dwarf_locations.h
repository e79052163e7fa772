// SPDX-License-Identifier: GPL-2.0-or-later
/* Where DWARF says that a parameter is at the first instruction of its function. */
#pragma once

#include "libop/debug/entries.h"
#include "libop/values/value_list.h"

/* One unit's view of the sections. */
struct op_location_lists {
	struct op_cursor lists, addresses;
	uint64_t base_address, offsets;
	unsigned version, offset_size;
};

enum op_location_kind {
	OP_AT_NOWHERE,	/* optimized out, or unreadable */
	OP_AT_LATER,	/* it has a location only further on */
	OP_AT_HOME,	/* in the function's own frame, once the prologue has put it there */
	OP_AT_PLACES,	/* in one or two argument registers, each with 8 bytes of it */
	OP_AT_STACK,	/* in the caller's frame */
	OP_AT_INDIRECT, /* an argument register points to it */
	OP_AT_DERIVED,	/* a part of it is in an argument register, or is computed from one */
	OP_AT_CONSTANT,
};

struct op_entry_location {
	enum op_location_kind kind;
	unsigned count; /* of the places */
	struct op_place places[2];
	uint64_t constant;
};

/* `split` is NULL unless the unit's entries are in another file. */
void op_location_lists_init(struct op_location_lists *lists, Dwarf_Die *unit,
			    const struct op_sections *sections, const struct op_sections *split);
/* Nothing from `address` up to `body` changes an argument's register. */
struct op_entry_location op_entry_location(const struct op_location_lists *lists,
					   Dwarf_Die *function, Dwarf_Die *parameter,
					   uint64_t address, uint64_t body);
