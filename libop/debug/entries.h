/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * libdw's view of sections that are already in memory. It sees only those, so it cannot follow a
 * link to another file, and each thread can have a view of its own. A zeroed one is closed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "libop/debug/sections.h"

struct op_entries {
	Elf *elf;
	Dwarf *dwarf;
	char *section_names;
};

/* The bytes must outlive the view. `file` is where they came from. False without memory. */
bool op_entries_open(struct op_entries *entries, const struct op_elf *file,
		     const struct op_cursor sections[OP_SECTIONS]);
void op_entries_close(struct op_entries *entries);

/* An attribute of this very entry: NULL, or `fallback`, if it is absent or unreadable. */
const char *op_entry_string(Dwarf_Die *entry, unsigned name);
uint64_t op_entry_number(Dwarf_Die *entry, unsigned name, uint64_t fallback);
/* As dwarf_ranges(), but safe on damaged files. */
ptrdiff_t op_entry_ranges(Dwarf_Die *entry, ptrdiff_t next, Dwarf_Addr *base, Dwarf_Addr *start,
			  Dwarf_Addr *end);
