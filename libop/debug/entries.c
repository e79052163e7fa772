// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/entries.h"

#include <dwarf.h>

#include "libop/base/buf.h"

#define LISTS_HEADER_SIZE_64 20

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

/* Where the list of that index begins, in a unit of 64-bit DWARF; -1 if it is not in the section.
 */
static ptrdiff_t indexed_list(Dwarf_Die *unit, Dwarf_Attribute *attribute)
{
	struct op_elf view = { .handle = dwarf_getelf(dwarf_cu_getdwarf(unit->cu)) };
	Elf_Data *lists = elf_getdata(op_elf_named_section(&view, ".debug_rnglists"), NULL);
	uint64_t index, base = op_entry_number(unit, DW_AT_rnglists_base, 0);

	if (!lists || dwarf_formudata(attribute, &index))
		return -1;
	struct op_cursor in = op_cursor_over(lists->d_buf, lists->d_size);

	base = base ?: LISTS_HEADER_SIZE_64;
	op_cursor_take(&in, op_add_saturated(base, op_mul_saturated(index, sizeof(uint64_t))));
	uint64_t offset = op_add_saturated(base, op_cursor_u64(&in));

	return !in.failed && offset > 1 && offset < lists->d_size ? (ptrdiff_t)offset : -1;
}

/* libdw 0.188 checks where a list goes on, but follows an index to any 64-bit offset. */
ptrdiff_t op_entry_ranges(Dwarf_Die *entry, ptrdiff_t next, Dwarf_Addr *base, Dwarf_Addr *start,
			  Dwarf_Addr *end)
{
	Dwarf_Attribute attribute;
	uint8_t offset_size;
	Dwarf_Half version;
	Dwarf_Die unit;

	if (!next &&
	    dwarf_cu_die(entry->cu, &unit, &version, NULL, NULL, &offset_size, NULL, NULL) &&
	    offset_size == sizeof(uint64_t) && dwarf_attr(entry, DW_AT_ranges, &attribute) &&
	    attribute.form == DW_FORM_rnglistx) {
		next = version >= 5 ? indexed_list(&unit, &attribute) : -1;
		if (dwarf_lowpc(&unit, base))
			*base = 0;
	}
	return next < 0 ? -1 : dwarf_ranges(entry, next, base, start, end);
}
