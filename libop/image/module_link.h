// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives the bytes of a kernel module the addresses that the kernel's loader would. */
#pragma once

#include "libop/base/buf.h"

/* Where a module starts. In DWARF, the address 0 ends lists and marks discarded code. */
#define OP_MODULE_BASE UINT64_C(0x10000000)
#define OP_MAX_MODULE_SIZE ((size_t)1 << 30)

/*
 * Places the sections and the symbols, and decompresses and relocates the DWARF, or drops it unless
 * it is wanted. The code keeps its relocations. Returns 0, or an error of op_unpack_fn's, or
 * ENOEXEC for anything but a module of x86-64 or arm64.
 */
int op_module_link(struct op_buf *file, bool wants_dwarf);
