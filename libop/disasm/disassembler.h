// SPDX-License-Identifier: GPL-2.0-or-later
/* The instructions of a binary as data, in objdump's words and with their targets named. */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/map.h"
#include "libop/disasm/decoder.h"
#include "libop/disasm/labels.h"
#include "libop/image/demangle.h"

#define OP_NO_TARGET UINT64_MAX

struct op_instruction {
	uint64_t address;
	const uint8_t *bytes; /* in the binary */
	uint32_t size;
	enum op_reference reference;
	uint64_t target;  /* OP_NO_TARGET if there is none, or if it lies in another binary */
	const char *text; /* "call   1030 <puts@plt>"; untrusted, and may hold tabs */
};

/* All that this points to must outlive the disassembler. */
struct op_disassembly_request {
	const struct op_binary *binary;
	const struct op_symtab *functions;
	const char *image;   /* functions without a name are called after this */
	const char *options; /* as for objdump's -M, or NULL */
	enum op_demangling demangling;
};

/* A zeroed one is closed. */
struct op_disassembler {
	struct op_disassembly_request request;
	struct op_decoder *decoder;
	struct op_labels labels;
	struct op_pool texts;
	struct op_map demangled; /* by the address of a label's name */
	struct op_buf text;
};

/* Fails as op_decoder_open() does. Close it even then. */
int op_disassembler_open(struct op_disassembler *disassembler,
			 const struct op_disassembly_request *request, struct op_error *error);
void op_disassembler_close(struct op_disassembler *disassembler);

/* NULL if the file has no instructions at the address. */
const struct op_region *op_code_region(const struct op_disassembler *disassembler,
				       uint64_t address);
/*
 * The instruction at an address of that region, which reaches at most to `end`. Bytes that are no
 * instruction get a text that says so. It lasts as long as the disassembler. -1 without memory.
 */
int op_disassemble(struct op_disassembler *disassembler, const struct op_region *region,
		   uint64_t address, uint64_t end, struct op_instruction *instruction);
/* The same without its text, which takes most of the time. */
void op_measure_instruction(struct op_disassembler *disassembler, const struct op_region *region,
			    uint64_t address, uint64_t end, struct op_instruction *instruction);
