// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/headers.h"

#include <string.h>

#include "libop/base/file.h"

#define MAX_PROGRAM_HEADERS 256U

bool op_headers_open(struct op_headers *headers, int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} elf;

	*headers = (struct op_headers){ .fd = fd };
	if (op_read_at(fd, &elf, sizeof(elf), 0) || memcmp(elf.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	bool wide = elf.wide.e_ident[EI_CLASS] == ELFCLASS64;
	unsigned count = wide ? elf.wide.e_phnum : elf.narrow.e_phnum;

	headers->wide = wide;
	headers->at = wide ? elf.wide.e_phoff : elf.narrow.e_phoff;
	headers->left = OP_MIN(count, MAX_PROGRAM_HEADERS);
	return true;
}

bool op_headers_next(struct op_headers *headers, Elf64_Phdr *header)
{
	Elf32_Phdr narrow;
	size_t size = headers->wide ? sizeof(*header) : sizeof(narrow);

	if (!headers->left ||
	    op_read_at(headers->fd, headers->wide ? (void *)header : &narrow, size, headers->at))
		return false;
	headers->left--;
	headers->at += size;
	if (!headers->wide)
		*header = (Elf64_Phdr){ narrow.p_type,	narrow.p_flags, narrow.p_offset,
					narrow.p_vaddr, narrow.p_paddr, narrow.p_filesz,
					narrow.p_memsz, narrow.p_align };
	return true;
}
