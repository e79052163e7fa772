// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of functions and lines that a Go program keeps even when stripped, from Go 1.18 on. */
#pragma once

#include "libop/image/symtab.h"

/* It points into the file. A zeroed one is empty. */
struct op_go_table {
	uint64_t count, text, instruction_size;
	struct op_cursor names, units, files, values, functions;
};

/* Leaves the table empty unless the file has one. */
void op_go_open(struct op_go_table *go, const struct op_elf *elf);
/* -1 without memory. */
int op_go_add_functions(const struct op_go_table *go, struct op_symtab *table);
/* The source file of an address, or NULL. In inlined code, it is the innermost function's. */
const char *op_go_locate(const struct op_go_table *go, uint64_t address, uint32_t *line);
