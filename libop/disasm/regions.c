// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/disasm/regions.h"

#include "libop/base/util.h"

const char *op_section_name(const struct op_elf *elf, const GElf_Shdr *header)
{
	size_t names = 0;

	elf_getshdrstrndx(elf->handle, &names);
	return elf_strptr(elf->handle, names, header->sh_name) ?: "";
}

/* `offset` tells where in the file the instructions are, if `executable`. */
static int add(struct op_regions *regions, const struct op_elf *elf, struct op_region region,
	       bool executable, uint64_t offset)
{
	size_t size = 0;
	const char *file = elf_rawfile(elf->handle, &size);

	if (region.end <= region.start)
		return 0;
	if (executable && file && offset <= size && region.end - region.start <= size - offset)
		region.code = (const uint8_t *)file + offset;
	return op_vec_push(regions, region);
}

static int add_sections(struct op_regions *regions, const struct op_elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		/* The addresses of thread-local sections are those of their neighbours too. */
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_flags & (SHF_ALLOC | SHF_TLS)) != SHF_ALLOC)
			continue;
		struct op_region region = { header.sh_addr, header.sh_addr + header.sh_size,
					    op_section_name(elf, &header), NULL };

		if (add(regions, elf, region,
			(header.sh_flags & SHF_EXECINSTR) && header.sh_type != SHT_NOBITS,
			header.sh_offset))
			return -1;
	}
	return 0;
}

static int add_segments(struct op_regions *regions, const struct op_elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf->handle, i, &header); i++) {
		struct op_region region = { .start = header.p_vaddr,
					    .end = header.p_vaddr + header.p_filesz };

		if (header.p_type == PT_LOAD && (header.p_flags & PF_X) &&
		    add(regions, elf, region, true, header.p_offset))
			return -1;
	}
	return 0;
}

/* Where several start together, as a module's unplaced sections do, code comes last and so wins. */
static int compare_regions(const void *left, const void *right)
{
	const struct op_region *a = left, *b = right;

	return OP_COMPARE(a->start, b->start) ?:
	       OP_COMPARE(a->code != NULL, b->code != NULL) ?: OP_COMPARE(a->end, b->end);
}

int op_regions_read(struct op_regions *regions, const struct op_elf *elf)
{
	if (add_sections(regions, elf) || (!regions->len && add_segments(regions, elf)))
		return -1;
	op_vec_sort(regions, compare_regions);
	return 0;
}

const struct op_region *op_regions_find(const struct op_regions *regions, uint64_t address)
{
	size_t after = op_count_up_to(regions, address);

	return after && address < regions->at[after - 1].end ? &regions->at[after - 1] : NULL;
}
