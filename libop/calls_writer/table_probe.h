// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads from a binary how its calls can be traced. */
#pragma once

#include "libop/image/elf.h"
#include "libopcalls/abi.h"

/* Steps through the symbols of a section. Zero it but for the first two members. */
struct op_symbol_walk {
	const struct op_elf *elf;
	uint32_t section_type;
	GElf_Sym symbol;
	const char *name;

	Elf_Data *data;
	size_t strings;
	int index;
};

bool op_symbol_walk_next(struct op_symbol_walk *walk);

/* As the runtime finds it for the loaded binary. */
uint64_t op_probe_fingerprint(const struct op_elf *elf);
/* The bits of op_calls_coverage that come from the compiler. */
unsigned op_probe_coverage(const struct op_elf *elf);
bool op_probe_imports(const struct op_elf *elf, const char *name);

/* Each fills the address and size of the patch, if the code at `start` has a place for one. */
bool op_probe_jump(const struct op_elf *elf, uint64_t start, struct opc_patch *patch);
bool op_probe_nops(const struct op_elf *elf, uint64_t start, struct opc_patch *patch);
