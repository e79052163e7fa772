// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a binary has its code and its CFI. The file is untrusted, and is read without libelf. */
#pragma once

#include "libop/image/eh_frame.h"

enum {
	OP_MAX_CODE_SEGMENTS = 16,
	OP_MAX_STUB_SECTIONS = 8,
	OP_MAX_CFI_SIZE = 64 << 20,
};

struct op_extent {
	uint64_t address, offset, size;
};

/* Code that the linker made, often without CFI. */
enum op_stub_kind {
	OP_STUBS_LAZY,	/* .plt */
	OP_STUBS_JUMPS, /* the other PLTs */
	OP_STUBS_INIT,	/* .init and .fini */
};

struct op_layout {
	int fd;
	uint64_t entry;
	struct op_extent code[OP_MAX_CODE_SEGMENTS];
	size_t code_count;
	struct op_stubs {
		struct op_extent extent;
		enum op_stub_kind kind;
	} stubs[OP_MAX_STUB_SECTIONS];
	size_t stub_count;
	struct op_extent eh_frame, debug_frame; /* of size 0 if absent */
	bool debug_frame_is_packed;
	bool is_go;
};

/* False unless it is an ELF file of the recorder's own architecture. It borrows the descriptor. */
bool op_layout_read(struct op_layout *layout, int fd);
/* Reads one of its two sections of CFI, whose bytes are to be freed. Returns 0, ENOMEM or E2BIG. */
int op_layout_read_cfi(const struct op_layout *layout, bool debug, struct op_eh_section *section);
/* The segment of code that holds the address, or NULL. */
const struct op_extent *op_layout_code(const struct op_layout *layout, uint64_t address);
