// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/entries.h"

#include "libop/base/buf.h"

static Elf_Data *add_section(Elf *elf, struct op_buf *names, const char *name, uint32_t type,
			     struct op_cursor bytes)
{
	GElf_Shdr header = { .sh_name = (GElf_Word)names->len,
			     .sh_type = type,
			     .sh_size = bytes.left };
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = section ? elf_newdata(section) : NULL;

	op_buf_printf(names, ".debug_%s%c", name, 0);
	if (!data || !gelf_update_shdr(section, &header))
		return NULL;
	data->d_buf = (void *)bytes.at;
	data->d_size = bytes.left;
	data->d_type = ELF_T_BYTE;
	return data;
}

static bool add_sections(struct op_entries *entries, const struct op_cursor sections[OP_SECTIONS])
{
	/* A file of dwz's may have only strings, and libdw would take it for one without DWARF. */
	static const uint8_t no_frames[4];
	enum {
		NAMES_SIZE = 32 * (OP_SECTIONS + 2)
	};
	op_auto_buf struct op_buf names = { 0 };
	Elf *elf = entries->elf;

	entries->section_names = calloc(1, NAMES_SIZE);
	if (!entries->section_names ||
	    !add_section(elf, &names, "", SHT_STRTAB,
			 op_cursor_over(entries->section_names, NAMES_SIZE)) ||
	    !add_section(elf, &names, "frame", SHT_PROGBITS,
			 op_cursor_over(no_frames, sizeof(no_frames))))
		return false;
	for (enum op_section section = 0; section < OP_SECTION_CU_INDEX; section++)
		if (sections[section].left && !add_section(elf, &names, op_section_names[section],
							   SHT_PROGBITS, sections[section]))
			return false;
	if (names.failed)
		return false;
	memcpy(entries->section_names, names.data, names.len);
	return true;
}

bool op_entries_open(struct op_entries *entries, const struct op_elf *file,
		     const struct op_cursor sections[OP_SECTIONS])
{
	GElf_Ehdr header = { .e_ident[EI_DATA] = ELFDATA2LSB, .e_shstrndx = 1 };

	header.e_ident[EI_CLASS] = (unsigned char)gelf_getclass(file->handle);
	entries->elf = elf_clone(file->handle, ELF_C_EMPTY);
	if (entries->elf && gelf_newehdr(entries->elf, header.e_ident[EI_CLASS]) &&
	    gelf_update_ehdr(entries->elf, &header) && add_sections(entries, sections))
		entries->dwarf = dwarf_begin_elf(entries->elf, DWARF_C_READ, NULL);
	if (!entries->dwarf)
		op_entries_close(entries);
	return entries->dwarf;
}

void op_entries_close(struct op_entries *entries)
{
	dwarf_end(entries->dwarf);
	elf_end(entries->elf);
	free(entries->section_names);
	*entries = (struct op_entries){ 0 };
}

const char *op_entry_string(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

uint64_t op_entry_number(Dwarf_Die *entry, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) ? fallback : value;
}
