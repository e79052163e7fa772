// SPDX-License-Identifier: GPL-2.0-or-later
/* Names for the addresses in instructions: functions, variables, slots of the GOT and sections. */
#pragma once

#include "libop/base/map.h"
#include "libop/disasm/regions.h"
#include "libop/image/binary.h"
#include "libop/image/symtab.h"

/* A field of an instruction that is filled in only when its module is loaded. */
struct op_relocation {
	uint64_t address;
	const char *symbol;
	uint64_t addend;
	uint64_t value; /* the symbol's address, if `placed` */
	bool placed;
	bool from_end; /* the processor adds the field to the address of the next instruction */
};

/* A zeroed one is empty. */
struct op_labels {
	const struct op_symtab *functions;
	struct op_regions regions;
	struct op_symtab variables;
	struct op_map marks,
		slots; /* from addresses to symbols that have no size, or lie elsewhere */
	OP_VEC(struct op_relocation) relocations;
};

struct op_label {
	const char *name; /* mangled; NULL for a function that has only its unwind range */
	uint64_t start;
	bool slot; /* the address holds a pointer to what is named */
};

/* The binary and its functions must outlive the labels. -1 without memory. */
int op_labels_read(struct op_labels *labels, const struct op_binary *binary,
		   const struct op_symtab *functions);
void op_labels_free(struct op_labels *labels);

/* The smallest thing that holds the address; never just a neighbour. */
bool op_labels_find(const struct op_labels *labels, uint64_t address, struct op_label *label);
/* The first within an instruction, or NULL. */
const struct op_relocation *op_labels_relocation(const struct op_labels *labels, uint64_t address,
						 size_t size);
