// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes one instruction at a time. Nothing else sees libopcodes, whose interface is unstable. */
#pragma once

#include "libop/base/error.h"
#include "libop/image/elf.h"

/* What an instruction does with the address that it names. */
enum op_reference {
	OP_REFERS_NOWHERE,
	OP_REFERS_TO_DATA, /* which includes the pointer of an indirect jump or call */
	OP_JUMPS,
	OP_CALLS,
};

struct op_decoded {
	size_t size;
	enum op_reference reference;
	uint64_t target;
	const char *text; /* without the target; lasts until the next instruction is decoded */
	size_t target_at; /* where in the text the target belongs */
};

struct op_decoder;

/*
 * `options` are those of objdump's -M, or NULL, and must outlive the decoder. Fails with ENOTSUP if
 * the file's architecture cannot be decoded, and with ENOSYS in a build without libopcodes.
 */
int op_decoder_open(struct op_decoder **decoder, const struct op_elf *elf, const char *options,
		    struct op_error *error);
void op_decoder_close(struct op_decoder *decoder);
/* As objdump calls it: "elf64-x86-64". */
const char *op_decoder_format(const struct op_decoder *decoder);

/* Takes from 1 to `size` bytes, whatever they hold. */
void op_decode(struct op_decoder *decoder, uint64_t address, const uint8_t *bytes, size_t size,
	       struct op_decoded *decoded);
