/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the inlined calls around addresses, in one walk over their unit's entries. */
#pragma once

#include "libop/debug/dwarf.h"

/*
 * Sets `inlined`, and any gap, in the queries. `root` is the entry `unit` itself, or that of its
 * split part.
 */
void op_inlines_find(struct op_dwarf_view *view, Dwarf_Die *unit, Dwarf_Die *root,
		     const struct op_unit_queries *queries);
