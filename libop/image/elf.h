// SPDX-License-Identifier: GPL-2.0-or-later
/* An ELF file, open through libelf. A zeroed one is closed. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/image/identity.h"

struct op_elf {
	Elf *handle;
	int fd;
	void *memory; /* in place of a descriptor */
};

/* Takes over the descriptor, which may be -1, even when it fails. False unless the file is ELF. */
bool op_elf_open(struct op_elf *elf, int fd);
/* The same for a file in memory. It empties the buffer. */
bool op_elf_adopt(struct op_elf *elf, struct op_buf *contents);
void op_elf_close(struct op_elf *elf);

unsigned op_elf_machine(const struct op_elf *elf);
unsigned op_elf_pointer_size(const struct op_elf *elf);
/* False past the last program header, or past the first 256. */
bool op_elf_segment(const struct op_elf *elf, int index, GElf_Phdr *segment);
/* The file's bytes from a link-time address to the end of its segment; none if it has no such. */
struct op_cursor op_elf_loaded(const struct op_elf *elf, uint64_t address);
/* The bytes of a section as they are stored, and its address; none if there is no such section. */
struct op_cursor op_elf_contents(const struct op_elf *elf, const char *name, uint64_t *address);

/* The link-time address of a file offset. False if no segment loads it. */
bool op_elf_address(const struct op_elf *elf, uint64_t offset, uint64_t *address);
/* The first section of a type, or NULL. */
Elf_Scn *op_elf_section(const struct op_elf *elf, uint32_t type);
/* The first section of a name that has contents, or NULL. */
Elf_Scn *op_elf_named_section(const struct op_elf *elf, const char *name);
/* False for a separate debug file. */
bool op_elf_has_code(const struct op_elf *elf);
bool op_elf_has_lines(const struct op_elf *elf);
/* Looks in the sections too, so it works on a separate debug file. */
bool op_elf_build_id(const struct op_elf *elf, struct op_identity *identity);
