/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the part of a unit that -gsplit-dwarf has left in a .dwo file, or that has been packed into
 * a .dwp file. Debian 12's libdw reads no .dwp file, and would open a .dwo path that names a FIFO.
 */
#pragma once

#include "libop/debug/dwarf.h"

/* Zeroed ones are closed. */
struct op_split_file {
	struct op_elf elf;
	char path[PATH_MAX];
	struct op_sections sections;
};

struct op_split_unit {
	struct op_split_file own; /* unless it is in the package */
	struct op_entries entries;
	Dwarf_Die root;
};

/* The name of the .dwo file that a unit's entry refers to, or NULL. */
const char *op_split_name(Dwarf_Die *skeleton);

/* These return -1 without memory, and otherwise whether they found it. */
int op_split_package_open(struct op_split_file *package, const struct op_dwarf *dwarf);
int op_split_unit_open(struct op_split_unit *unit, const struct op_dwarf *dwarf,
		       const struct op_split_file *package, Dwarf_Die *skeleton);

void op_split_file_close(struct op_split_file *file);
void op_split_unit_close(struct op_split_unit *unit);
