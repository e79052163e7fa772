// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the runtime finds a value on x86-64, and how it stores it (doc/calls-format.md). */
#pragma once

#include <stdint.h>

enum {
	OP_MAX_CAPTURES = 32, /* for one call, and for one return */
	OP_MAX_CAPTURED_STRING = 96,
};

enum op_capture_kind {
	OP_CAPTURE_BITS,       /* `size` bytes, 1 to 16; at most 8 from an integer register */
	OP_CAPTURE_POINTER,    /* with the symbol that it points to */
	OP_CAPTURE_STRING,     /* points to one that ends in a NUL */
	OP_CAPTURE_STD_STRING, /* points to a pointer and a length, and is stored as a string */
};

enum op_capture_place {
	OP_IN_INTEGER, /* `index` counts rdi, rsi, rdx, rcx, r8, r9; for a result, rax and rdx */
	OP_IN_VECTOR,  /* xmm0 to xmm7 */
	OP_IN_STACK,   /* `index` bytes past the return address, so the first argument is at 0 */
	OP_IN_X87,     /* st0, for a result; its size is 10 */
};

struct op_capture {
	uint8_t kind, place, size;
	uint32_t index;
};

struct op_captures {
	uint32_t argument_count, result_count;
	struct op_capture arguments[OP_MAX_CAPTURES], results[OP_MAX_CAPTURES];
};
