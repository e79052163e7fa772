// SPDX-License-Identifier: GPL-2.0-or-later
/* The vDSO has no local symbols, and an exported function is often only a jump to the real code. */
#pragma once

#include "libop/image/symtab.h"

/*
 * In a finished table, gives the name of such a function to the unwind range that begins where it
 * jumps, unless another function jumps there too. -1 without memory.
 */
int op_vdso_name_bodies(struct op_symtab *table, const struct op_elf *elf);
