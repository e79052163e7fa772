// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/relocations.h"

#include "libop/base/util.h"

enum {
	MAX_SECTIONS = 8 /* a crafted file could list the same bytes again and again */
};

static bool classify(struct op_relocations *walk)
{
	static const struct {
		unsigned machine, jump, data, relative, indirect;
	} types[] = {
		{ EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE,
		  R_X86_64_IRELATIVE },
		{ EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_RELATIVE, R_386_IRELATIVE },
		{ EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_RELATIVE,
		  R_AARCH64_IRELATIVE },
	};
	uint64_t type = GELF_R_TYPE(walk->entry.r_info);
	size_t i = 0;

	while (i < OP_COUNT(types) && types[i].machine != walk->machine)
		i++;
	if (i == OP_COUNT(types))
		return false;
	if (type == types[i].relative)
		walk->kind = OP_RELOCATE_RELATIVE;
	else if (type == types[i].indirect)
		walk->kind = OP_RELOCATE_INDIRECT;
	else if (type == types[i].jump || type == types[i].data)
		walk->kind = OP_RELOCATE_SYMBOL;
	else
		return false;
	walk->address = walk->entry.r_offset;
	return true;
}

static bool next_section(struct op_relocations *walk)
{
	GElf_Shdr *header = &walk->header;

	walk->machine = op_elf_machine(walk->elf);
	while (walk->sections < MAX_SECTIONS &&
	       (walk->section = elf_nextscn(walk->elf->handle, walk->section))) {
		if (!gelf_getshdr(walk->section, header) || !(header->sh_flags & SHF_ALLOC) ||
		    (header->sh_type != SHT_RELA && header->sh_type != SHT_REL))
			continue;
		walk->data = elf_getdata(walk->section, NULL);
		walk->index = 0;
		walk->sections++;
		return true;
	}
	return false;
}

static bool next_entry(struct op_relocations *walk)
{
	GElf_Rel entry;

	if (!walk->data)
		return false;
	if (walk->header.sh_type == SHT_RELA)
		return gelf_getrela(walk->data, walk->index++, &walk->entry);
	if (!gelf_getrel(walk->data, walk->index++, &entry))
		return false;
	walk->entry = (GElf_Rela){ entry.r_offset, entry.r_info, 0 };
	return true;
}

bool op_relocations_next(struct op_relocations *walk)
{
	do {
		while (next_entry(walk))
			if (classify(walk))
				return true;
	} while (next_section(walk));
	return false;
}

const char *op_relocation_symbol(const struct op_relocations *walk)
{
	Elf_Scn *symbols = elf_getscn(walk->elf->handle, walk->header.sh_link);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(walk->entry.r_info), &symbol))
		return NULL;
	return elf_strptr(walk->elf->handle, header.sh_link, symbol.st_name);
}

static uint64_t stored_word(const struct op_elf *elf, uint64_t address)
{
	struct op_cursor in = op_elf_loaded(elf, address);

	return op_cursor_le(&in, op_elf_pointer_size(elf));
}

uint64_t op_relocation_target(const struct op_relocations *walk)
{
	return walk->header.sh_type == SHT_RELA ? (uint64_t)walk->entry.r_addend
						: stored_word(walk->elf, walk->address);
}

uint64_t op_elf_pointer(const struct op_elf *elf, uint64_t address)
{
	for (struct op_relocations walk = { .elf = elf }; op_relocations_next(&walk);)
		if (walk.kind == OP_RELOCATE_RELATIVE && walk.address == address)
			return op_relocation_target(&walk);
	return stored_word(elf, address);
}
