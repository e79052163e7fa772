// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways of finding a user stack's frames. */
#pragma once

#include <stdint.h>

#include "libop/base/error.h"

enum op_unwind {
	OP_UNWIND_AUTO,
	OP_UNWIND_BPF,	/* the kernel walks the stack by tables */
	OP_UNWIND_COPY, /* the recorder walks a copy by tables, and then follows frame pointers */
	OP_UNWIND_FP,	/* frame pointers, once tables have led out of the top frames */
};

const char *op_unwind_name(enum op_unwind method);
/* Errors call the text `label`. */
int op_unwind_parse(enum op_unwind *method, const char *label, const char *text,
		    struct op_error *error);
/* Reads a size for the tables' memory, in bytes. */
int op_unwind_parse_memory(uint64_t *bytes, const char *label, const char *text,
			   struct op_error *error);
