// SPDX-License-Identifier: GPL-2.0-or-later
/* The recorder's half of a walk: over a copy of the stack, and on along the frame pointers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernel/abi/unwind.h"
#include "libop/store/catalog.h"
#include "libop/unwind/method.h"

/* What a source has of a thread's user stack. */
struct op_user_stack {
	enum op_unwind method;
	/* What the BPF program has walked, with the slot that it read. */
	const uint64_t *frames;
	unsigned depth;
	enum op_walk_result result;
	uint64_t space, serial;

	/* The rest counts only if the result is OP_WALK_GOES_ON. */
	struct op_walk walk;
	const uint8_t *copy;
	uint64_t copy_start;
	size_t copy_size;
	/* The return addresses that the kernel found from the walk's frame pointer on. */
	const uint64_t *chain;
	unsigned chain_length;
	enum op_stack_end chain_end;
};

/* What is known of the code at an address. */
struct op_code {
	struct op_rule rule;
	enum op_stack_end obstacle; /* 0, or why there is no rule */
	bool in_library;
};

/* -1 without memory. */
typedef int op_code_fn(void *context, uint64_t address, struct op_code *code);

/* Addresses with the OP_WALKED_ bits, innermost first. */
struct op_frames {
	uint64_t at[OP_BPF_MAX_FRAMES];
	unsigned len;
	enum op_stack_end end;
};

/* Finds up to `limit` frames, the first of which is where the thread was. -1 without memory. */
int op_walk_stack(const struct op_user_stack *stack, unsigned limit, op_code_fn *find_code,
		  void *context, struct op_frames *frames);
