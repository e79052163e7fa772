// SPDX-License-Identifier: GPL-2.0-or-later
/* The DWARF types that are one value: numbers, enums and pointers. */
#pragma once

#include "libop/values/dwarf_types.h"

/* The type of an entry, past typedefs and qualifiers. False if there is none or it is unreadable.
 */
bool op_dwarf_peel(Dwarf_Die *owner, Dwarf_Die *type);
/* "" if it has none. */
const char *op_dwarf_name(Dwarf_Die *entry);
bool op_dwarf_is_std_string(const struct op_dwarf_types *types, Dwarf_Die *type);
/* False for any other type. */
bool op_dwarf_scalar(struct op_dwarf_types *types, Dwarf_Die *type, struct op_scalar *scalar);
