// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers all that a linked binary tells of its functions. doc/symbols.md lists the sources. */
#pragma once

#include "libop/image/binary.h"
#include "libop/image/symtab.h"

/* Fills and finishes an empty table, which the binary must outlive. -1 without memory. */
int op_names_read(struct op_symtab *table, const struct op_binary *binary);
