// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the source line of an address in DWARF line tables. A zeroed one knows no lines. */
#pragma once

#include <elfutils/libdw.h>

#include "libop/debug/source.h"

struct op_lines {
	Dwarf *dwarf, *shared;
	OP_VEC(struct op_line_unit) units;
	OP_VEC(struct op_line_range) ranges;
};

/* Optimized code can list several lines for one address. */
enum op_line_choice {
	OP_LINE_EXECUTED, /* the last, to which the instruction belongs */
	OP_LINE_OPENING,  /* the first: at a function's entry, the line that opens it */
};

/* These return -1 without memory. Missing or broken DWARF only leaves locations unknown. */
int op_lines_open(struct op_lines *lines, const struct op_binary *binary);
/* The file's path is interned in `paths`. */
int op_lines_find(struct op_lines *lines, uint64_t address, enum op_line_choice choice,
		  struct op_pool *paths, struct op_location *location);
void op_lines_close(struct op_lines *lines);
