/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The DWARF sections that lines and inlined calls need, as plain bytes. libdw would unpack every
 * section, one after the other, and Debian 12's cannot unpack zstd. Unpacking takes most of a
 * report's time, so large sections are kept in the user's cache.
 */
#pragma once

#include "libop/base/cursor.h"
#include "libop/image/elf.h"

/* Beyond either, a packed section counts as damaged. Real ones grow less than twentyfold. */
#define OP_MAX_UNPACKED_SIZE (4ULL << 30)
#define OP_MAX_UNPACKED_RATIO 1000

enum op_section {
	OP_SECTION_INFO,
	OP_SECTION_LINE,
	OP_SECTION_STR,
	OP_SECTION_ABBREV,
	OP_SECTION_RANGES,
	OP_SECTION_RNGLISTS,
	OP_SECTION_LINE_STR,
	OP_SECTION_STR_OFFSETS,
	OP_SECTION_ADDR,
	OP_SECTION_CU_INDEX,
	OP_SECTION_LOC, /* this and the next are read only on request */
	OP_SECTION_LOCLISTS,
	OP_SECTIONS
};

/* Each as it follows ".debug_". */
extern const char *const op_section_names[OP_SECTIONS];

/* A zeroed one is empty. A string that begins in a section always ends in readable memory. */
struct op_sections {
	struct op_cursor at[OP_SECTIONS]; /* empty if absent or damaged */
	void *owned[OP_SECTIONS];
	bool mapped[OP_SECTIONS]; /* from the cache */
	bool damaged;
};

/*
 * Reads the ordinary sections, or with `split` those of a .dwo or .dwp file. The file must outlive
 * them. -1 without memory.
 */
int op_sections_read(struct op_sections *sections, const struct op_elf *elf, bool split);
/* Adds the lists of locations, which are large and of no use to reports. */
int op_sections_read_locations(struct op_sections *sections, const struct op_elf *elf, bool split);
void op_sections_free(struct op_sections *sections);
