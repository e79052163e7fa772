// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/elf.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "libop/base/util.h"

bool op_elf_open(struct op_elf *elf, int fd)
{
	elf_version(EV_CURRENT);
	elf->fd = fd;
	elf->handle = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf->handle && elf_kind(elf->handle) == ELF_K_ELF)
		return true;
	elf_end(elf->handle);
	elf->handle = NULL;
	op_close(&elf->fd);
	return false;
}

void op_elf_close(struct op_elf *elf)
{
	if (!elf->handle)
		return;
	elf_end(elf->handle);
	elf->handle = NULL;
	op_close(&elf->fd);
}

bool op_elf_address(const struct op_elf *elf, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;
	bool found = false;

	for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || offset < segment.p_offset ||
		    offset - segment.p_offset >= segment.p_filesz)
			continue;
		*address = segment.p_vaddr + (offset - segment.p_offset);
		found = true;
		if (segment.p_flags & PF_X)
			break;
	}
	return found;
}

Elf_Scn *op_elf_section(const struct op_elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return section;
	return NULL;
}

Elf_Scn *op_elf_named_section(const struct op_elf *elf, const char *name)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf->handle, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    strcmp(elf_strptr(elf->handle, names, header.sh_name) ?: "", name) == 0)
			return section;
	return NULL;
}

bool op_elf_has_code(const struct op_elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_size)
			return header.sh_type != SHT_NOBITS;
	return true;
}

bool op_elf_has_lines(const struct op_elf *elf)
{
	return op_elf_named_section(elf, ".debug_line") ||
	       op_elf_named_section(elf, ".zdebug_line");
}

bool op_elf_build_id(const struct op_elf *elf, struct op_identity *identity)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf->handle, &id);

	identity->text[0] = '\0';
	return size > 0 && op_identity_from_build_id(identity, id, (size_t)size);
}
