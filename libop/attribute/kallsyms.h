// SPDX-License-Identifier: GPL-2.0-or-later
/* Tables of the kernel's function names, read from /proc/kallsyms. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libop/base/buf.h"
#include "libop/base/util.h"
#include "libop/base/vec.h"

struct op_kallsym {
	uint64_t address;
	uint32_t name, owner; /* offsets into the strings; the owner is a module's name, or "" */
};

/* Sorted by address, with one name for each. A symbol reaches to the next. Zeroed, it is empty. */
struct op_kallsyms {
	OP_VEC(struct op_kallsym) symbols;
	struct op_buf strings;
	void *mapped; /* unless NULL, a cache file that holds both, which cannot change then */
	size_t mapped_size;
};

/* The address of a symbol among the first lines, such as _text; 0 if it is hidden or absent. */
uint64_t op_kallsyms_early_symbol(const char *path, const char *name);

static inline uint64_t op_kallsyms_text_start(const char *path)
{
	return op_kallsyms_early_symbol(path, "_stext");
}

/*
 * Reads the kernel's own functions, as offsets from `text_start`; the last entry marks the end of
 * the text. Producing that file costs the kernel 50 ms or more, so the table is cached for each
 * build (`identity`, unless "") in the user's cache directory. These return -1 with errno.
 */
int op_kallsyms_read_core(struct op_kallsyms *table, const char *path, uint64_t text_start,
			  const char *identity);
/* Reads the functions of modules and of generated code, at their addresses. */
int op_kallsyms_read_others(struct op_kallsyms *table, const char *path,
			    struct op_meanwhile meanwhile);
/* Replaces a table by one owner's symbols within a range, as offsets from its start. */
int op_kallsyms_extract(struct op_kallsyms *table, const struct op_kallsyms *from,
			const char *owner, uint64_t start, uint64_t size);

/* The last symbol at or below the address, or NULL. */
const struct op_kallsym *op_kallsyms_find(const struct op_kallsyms *table, uint64_t address);

static inline const char *op_kallsyms_string(const struct op_kallsyms *table, uint32_t offset)
{
	return (const char *)table->strings.data + offset;
}

void op_kallsyms_free(struct op_kallsyms *table);
