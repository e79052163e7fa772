// SPDX-License-Identifier: GPL-2.0-or-later
/* Steps through the relocations that the loader applies to a linked file. */
#pragma once

#include "libop/image/elf.h"

enum op_relocation_kind {
	OP_RELOCATE_SYMBOL,   /* a slot of the GOT gets a symbol's address */
	OP_RELOCATE_RELATIVE, /* a pointer into the file itself */
	OP_RELOCATE_INDIRECT, /* a slot gets what a resolver function returns */
};

/* Zeroed but for `elf`, it stands before the first. */
struct op_relocations {
	const struct op_elf *elf;
	enum op_relocation_kind kind;
	uint64_t address;

	GElf_Rela entry;
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;
	unsigned machine, sections;
	int index;
};

/* Skips other kinds, and knows those of x86-64, i386 and arm64. */
bool op_relocations_next(struct op_relocations *walk);
/* The name of the current one's symbol, or NULL. */
const char *op_relocation_symbol(const struct op_relocations *walk);
/* The link-time address of what a relative one points to, or of an indirect one's resolver. */
uint64_t op_relocation_target(const struct op_relocations *walk);

/* The pointer that is stored at an address, as a link-time address; 0 if unknown. */
uint64_t op_elf_pointer(const struct op_elf *elf, uint64_t address);
