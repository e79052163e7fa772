// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the call frame instructions of one FDE, and gives a rule for each range of its code. */
#pragma once

#include "kernel/abi/unwind.h"
#include "libop/image/eh_frame.h"

/* Gets the rule that holds from `address` on. Addresses rise. It returns false to stop. */
typedef bool op_rule_fn(void *context, uint64_t address, const struct op_rule *rule);

/* What cannot be read or expressed becomes OP_RULE_UNSUPPORTED. False if it was told to stop. */
bool op_cfi_run(const struct op_eh_section *frames, const struct op_fde *fde, op_rule_fn *take,
		void *context);

/* The rule of a function that has only so many bytes of its own on the stack, and calls nothing. */
struct op_rule op_rule_of_leaf(int32_t pushed);
/* Whether the code has linked its frame into the chain of frame pointers. */
bool op_rule_keeps_frame(const struct op_rule *rule);
