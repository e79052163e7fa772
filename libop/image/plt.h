// SPDX-License-Identifier: GPL-2.0-or-later
/* Names each stub of the procedure linkage table after the GOT slot that it jumps through. */
#pragma once

#include "libop/image/symtab.h"

#define OP_PLT_SUFFIX "@plt"

/* Comes after the file's symbols, which name its indirect functions. -1 without memory. */
int op_plt_add(struct op_symtab *table, const struct op_elf *elf);
