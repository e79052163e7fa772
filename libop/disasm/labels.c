// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/disasm/labels.h"

#include <string.h>

#include "libop/base/text.h"

/* A section of symbols. */
struct table {
	const struct op_elf *elf;
	Elf_Data *data;
	size_t strings;
	bool relocatable;
};

struct symbol {
	GElf_Sym entry;
	const char *name, *section; /* the second is NULL unless the symbol is in loaded memory */
	uint64_t address;
	bool code;
};

static struct table table_in(const struct op_elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Ehdr file;

	if (!section || !gelf_getshdr(section, &header) || !gelf_getehdr(elf->handle, &file))
		return (struct table){ 0 };
	return (struct table){ elf, elf_getdata(section, NULL), header.sh_link,
			       file.e_type == ET_REL };
}

static bool read_symbol(const struct table *table, size_t index, struct symbol *symbol)
{
	GElf_Sym *entry = &symbol->entry;
	GElf_Shdr section;

	*symbol = (struct symbol){ 0 };
	if (!table->data || index > INT_MAX || !gelf_getsym(table->data, (int)index, entry))
		return false;
	symbol->name = elf_strptr(table->elf->handle, table->strings, entry->st_name) ?: "";
	if (entry->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(table->elf->handle, entry->st_shndx), &section) ||
	    (section.sh_flags & (SHF_ALLOC | SHF_TLS)) != SHF_ALLOC)
		return true;
	symbol->section = op_section_name(table->elf, &section);
	symbol->address = entry->st_value + (table->relocatable ? section.sh_addr : 0);
	symbol->code = section.sh_flags & SHF_EXECINSTR;
	return true;
}

/* These return -1 without memory. */

static int put_name(struct op_map *names, uint64_t address, const char *name)
{
	struct op_map_slot *slot = op_map_put(names, address);

	if (slot && !slot->pointer)
		slot->pointer = (void *)name;
	return slot ? 0 : -1;
}

static int read_variables(struct op_labels *labels, const struct op_elf *elf)
{
	struct table table =
		table_in(elf, op_elf_section(elf, SHT_SYMTAB) ?: op_elf_section(elf, SHT_DYNSYM));
	struct symbol symbol;

	for (size_t i = 1; read_symbol(&table, i, &symbol); i++) {
		/* Arm's mapping symbols start with a dollar. */
		if (!symbol.section || symbol.code || !*symbol.name || *symbol.name == '$')
			continue;
		if (symbol.entry.st_size ? op_symtab_add(&labels->variables, symbol.address,
							 symbol.entry.st_size, symbol.name)
					 : put_name(&labels->marks, symbol.address, symbol.name))
			return -1;
	}
	op_symtab_finish(&labels->variables);
	return 0;
}

/* Calls that bypass the PLT, as most of Rust's do, can be named only through their slots. */
static int add_slot(struct op_labels *labels, const struct table *table, const GElf_Rela *entry)
{
	const struct op_region *region = op_regions_find(&labels->regions, entry->r_offset);
	uint64_t addend = (uint64_t)entry->r_addend;
	struct symbol symbol;

	if (!region || !region->name || !op_starts_with(region->name, ".got"))
		return 0;
	if (read_symbol(table, GELF_R_SYM(entry->r_info), &symbol) && *symbol.name)
		return put_name(&labels->slots, entry->r_offset, symbol.name);
	const struct op_function *function = op_symtab_find(labels->functions, addend);

	if (!function || !function->name || function->start != addend)
		return 0;
	return put_name(&labels->slots, entry->r_offset, function->name);
}

static int add_relocation(struct op_labels *labels, const struct table *table,
			  const GElf_Rela *entry, uint64_t base)
{
	unsigned type = GELF_R_TYPE(entry->r_info);
	struct symbol symbol;

	if (!read_symbol(table, GELF_R_SYM(entry->r_info), &symbol))
		return 0;
	const struct op_region *region = op_regions_find(&labels->regions, symbol.address);
	struct op_relocation relocation = {
		.address = base + entry->r_offset,
		.symbol = *symbol.name || !symbol.section ? symbol.name : symbol.section,
		.addend = (uint64_t)entry->r_addend,
		.value = symbol.address,
		.placed = symbol.section && region && region->name == symbol.section,
		/* The numbers of arm64's types start above those of x86-64. */
		.from_end = type == R_X86_64_PC32 || type == R_X86_64_PLT32,
	};

	return op_vec_push(&labels->relocations, relocation);
}

static int read_relocations(struct op_labels *labels, const struct op_elf *elf, Elf_Scn *section)
{
	GElf_Shdr header, target = { 0 };
	GElf_Rela entry;

	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
		return 0;
	struct table table = table_in(elf, elf_getscn(elf->handle, header.sh_link));

	gelf_getshdr(elf_getscn(elf->handle, header.sh_info), &target);
	if (!(table.relocatable ? target.sh_flags & SHF_EXECINSTR : header.sh_flags & SHF_ALLOC))
		return 0;
	Elf_Data *data = elf_getdata(section, NULL);

	for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
		if (table.relocatable ? add_relocation(labels, &table, &entry, target.sh_addr)
				      : add_slot(labels, &table, &entry))
			return -1;
	return 0;
}

static int compare_relocations(const void *left, const void *right)
{
	const struct op_relocation *a = left, *b = right;

	return OP_COMPARE(a->address, b->address);
}

int op_labels_read(struct op_labels *labels, const struct op_binary *binary,
		   const struct op_symtab *functions)
{
	const struct op_elf *file = &binary->file;

	labels->functions = functions;
	if (op_regions_read(&labels->regions, file) ||
	    read_variables(labels, op_binary_symbols(binary)))
		return -1;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->handle, section));)
		if (read_relocations(labels, file, section))
			return -1;
	op_vec_sort(&labels->relocations, compare_relocations);
	return 0;
}

void op_labels_free(struct op_labels *labels)
{
	op_vec_free(&labels->regions);
	op_symtab_free(&labels->variables);
	op_map_free(&labels->marks);
	op_map_free(&labels->slots);
	op_vec_free(&labels->relocations);
}

bool op_labels_find(const struct op_labels *labels, uint64_t address, struct op_label *label)
{
	const struct op_function *holder = op_symtab_find(labels->functions, address)
						   ?: op_symtab_find(&labels->variables, address);
	const char *slot = op_map_pointer(&labels->slots, address);
	const char *mark = op_map_pointer(&labels->marks, address);
	const struct op_region *region = op_regions_find(&labels->regions, address);

	if (slot)
		*label = (struct op_label){ slot, address, true };
	else if (holder)
		*label = (struct op_label){ holder->name, holder->start, false };
	else if (mark)
		*label = (struct op_label){ mark, address, false };
	else if (region && region->name)
		*label = (struct op_label){ region->name, region->start, false };
	else
		return false;
	return true;
}

const struct op_relocation *op_labels_relocation(const struct op_labels *labels, uint64_t address,
						 size_t size)
{
	size_t before = address ? op_count_up_to(&labels->relocations, address - 1) : 0;

	if (before == labels->relocations.len ||
	    labels->relocations.at[before].address - address >= size)
		return NULL;
	return &labels->relocations.at[before];
}
