// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory that an ELF file describes: its sections, or its segments if it has no sections. */
#pragma once

#include "libop/base/vec.h"
#include "libop/image/elf.h"

struct op_region {
	uint64_t start, end;
	const char *name;    /* NULL for a segment */
	const uint8_t *code; /* NULL unless the file holds instructions for it */
};

/* In ascending order. They point into the ELF file. */
struct op_regions {
	struct op_region *at;
	size_t len, cap;
};

/* Fills an empty list. -1 without memory. */
int op_regions_read(struct op_regions *regions, const struct op_elf *elf);
/* NULL if none holds the address. */
const struct op_region *op_regions_find(const struct op_regions *regions, uint64_t address);
/* "" if it has none. */
const char *op_section_name(const struct op_elf *elf, const GElf_Shdr *header);
