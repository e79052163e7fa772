// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the DWARF entry of the function at an address. A unit is read once, when it is needed. */
#pragma once

#include "libop/debug/split.h"
#include "libop/values/dwarf_locations.h"

struct op_dwarf_unit {
	Dwarf_Die skeleton;
	struct op_split_unit *split;
	struct op_location_lists lists;
	OP_VEC(struct op_dwarf_start) starts;
	bool is_read;
	bool is_c, is_rust, is_llvm;
	bool is_optimized; /* known only of LLVM's */
	unsigned rust_minor;
};

/* A zeroed one is closed. */
struct op_dwarf_functions {
	struct op_search search;
	struct op_dwarf dwarf;
	struct op_dwarf_view view;
	struct op_split_file package;
	bool sought_package;
	OP_VEC(struct op_dwarf_unit) units;
	OP_VEC(struct op_dwarf_range) ranges;
	struct op_map linkages;	   /* by address */
	struct op_map std_strings; /* the entries, by `addr`, that declare libstdc++'s */
};

enum op_linkage {
	OP_LINKAGE_WEAK, /* its callers cannot know which definition they get */
	OP_LINKAGE_GLOBAL,
	OP_LINKAGE_INTERNAL, /* no other object file can call it */
};

struct op_dwarf_function {
	Dwarf_Die entry;
	uint64_t address;
	uint64_t body; /* past the call of __fentry__, or the room for one */
	const struct op_dwarf_unit *unit;
	enum op_linkage linkage;
};

/* -1 without memory, and it must be closed even then. It must not move. */
int op_dwarf_functions_open(struct op_dwarf_functions *functions, const struct op_binary *binary);
/* -1 without memory, or whether it was found. Only x86-64 code in C, C++ or Rust is. */
int op_dwarf_functions_find(struct op_dwarf_functions *functions, uint64_t address,
			    struct op_dwarf_function *function);
void op_dwarf_functions_close(struct op_dwarf_functions *functions);
