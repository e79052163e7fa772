// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/names.h"

#include "libop/image/eh_frame.h"
#include "libop/image/go.h"
#include "libop/image/plt.h"

static struct op_eh_section eh_section(const struct op_elf *elf, struct op_cursor contents,
				       uint64_t address)
{
	return (struct op_eh_section){ contents.at, contents.left, address,
				       .pointer_size = op_elf_pointer_size(elf) };
}

static struct op_eh_section find_eh_frame(const struct op_elf *elf)
{
	uint64_t address = 0;
	struct op_cursor contents = op_elf_contents(elf, ".eh_frame", &address);
	GElf_Phdr segment;

	/* A file can do without section headers. */
	for (int i = 0; !contents.left && op_elf_segment(elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;
		struct op_eh_section header =
			eh_section(elf, op_elf_loaded(elf, segment.p_vaddr), segment.p_vaddr);

		if (op_eh_frame_address(&header, &address))
			contents = op_elf_loaded(elf, address);
	}
	return eh_section(elf, contents, address);
}

static int add_ranges(struct op_symtab *table, const struct op_elf *elf)
{
	struct op_eh_section frames = find_eh_frame(elf);
	struct op_fde fde;

	/* Linkers move the ranges of discarded code to address 0. */
	for (size_t offset = 0; op_eh_frame_next(&frames, &offset, &fde);)
		if (fde.start && op_symtab_add(table, fde.start, fde.end - fde.start, NULL))
			return -1;
	return 0;
}

int op_names_read(struct op_symtab *table, const struct op_binary *binary)
{
	const struct op_elf *file = &binary->file, *symbols = op_binary_symbols(binary);
	struct op_go_table go = { 0 };

	if (!op_elf_section(symbols, SHT_SYMTAB))
		op_go_open(&go, file);
	if (op_symtab_add_elf(table, symbols) ||
	    (symbols != file && op_symtab_add_elf(table, file)) ||
	    (binary->mini.handle && op_symtab_add_elf(table, &binary->mini)) ||
	    op_go_add_functions(&go, table) || op_plt_add(table, file) || add_ranges(table, file))
		return -1;
	op_symtab_finish(table);
	return 0;
}
