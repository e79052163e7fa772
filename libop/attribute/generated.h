// SPDX-License-Identifier: GPL-2.0-or-later
/* The code that the kernel makes as it runs: BPF programs, trampolines and the pages of kprobes. */
#pragma once

#include "libop/attribute/kallsyms.h"
#include "libop/attribute/queue.h"

struct op_generated_code {
	uint64_t start, size;
	char *name;
	uint32_t image; /* the caller's */
};

/* What exists at the time of the last record. Zeroed, it is empty. */
struct op_generated {
	OP_VEC(struct op_generated_code) all; /* sorted, and none overlaps another */
};

/* The functions that return an int return -1 without memory. */

/* Takes a record of code that was added or removed. */
int op_generated_apply(struct op_generated *generated, const struct op_record *record);

/* Lists what exists now. Without `ask_kernel` for their lengths, it leaves BPF programs out. */
int op_generated_list(struct op_generated *listing, const char *kallsyms_path, bool ask_kernel);
/*
 * Adds the code that is older than the recording: that of a listing, unless it came later, and
 * that which went before the listing. The queue must hold all records up to the listing's end.
 */
int op_generated_adopt(struct op_generated *generated, const struct op_generated *listing,
		       const struct op_queue *queue);

struct op_generated_code *op_generated_find(const struct op_generated *generated, uint64_t address);
void op_generated_free(struct op_generated *generated);
