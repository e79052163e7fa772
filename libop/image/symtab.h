// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the function that holds an address. A zeroed table is empty. */
#pragma once

#include <stdint.h>

#include "libop/base/map.h"
#include "libop/base/pool.h"
#include "libop/image/elf.h"

enum {
	OP_MAX_NAME = 16 * 1024 /* the bytes of a name that are searched, compared or copied */
};

struct op_function {
	uint64_t start, end;
	const char *name; /* NULL for a range of an unwind table */
	const char *twin; /* another function with this very code, or NULL */

	uint64_t limit;			     /* how far it may reach without a size, or 0 */
	unsigned rank;			     /* among aliases, the lowest wins */
	const struct op_function *enclosing; /* the nearest earlier one that covers its start */
};

struct op_symtab {
	OP_VEC(struct op_function) functions, ranges;
	struct op_map indirect; /* from a resolver's address to its place in `functions` */
	struct op_pool names;
};

/* These return -1 without memory. The names must outlive the table, as must the ELF file. */
int op_symtab_add(struct op_symtab *table, uint64_t start, uint64_t size, const char *name);
/* Adds the code symbols of .symtab and .dynsym. */
int op_symtab_add_elf(struct op_symtab *table, const struct op_elf *elf);
/* Adds only those of .symtab that have a size and one of the names, which end with NULL. */
int op_symtab_add_chosen(struct op_symtab *table, const struct op_elf *elf,
			 const char *const *names);
/* Before the table is finished: the indirect function that has this resolver, or NULL. */
const char *op_symtab_indirect(const struct op_symtab *table, uint64_t resolver);

/* Comes after the last addition and before the first lookup. */
void op_symtab_finish(struct op_symtab *table);
/* The innermost function whose extent holds the address, or else such a range, or NULL. */
const struct op_function *op_symtab_find(const struct op_symtab *table, uint64_t address);
void op_symtab_free(struct op_symtab *table);

/* The value of a symbol of any type in .symtab. */
bool op_elf_symbol_value(const struct op_elf *elf, const char *name, uint64_t *value);
