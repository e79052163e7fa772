// SPDX-License-Identifier: GPL-2.0-or-later
/* The signatures of common functions of the C and C++ libraries. */
#pragma once

#include "libop/values/value_list.h"

/* A zeroed one is ready. */
struct op_libc_signatures {
	struct op_pool names;
	OP_VEC(const char *) codes; /* by the name's ID, less 1 */
};

/* Leaves the lists empty for an unknown function. -1 without memory. */
int op_libc_signature(struct op_libc_signatures *table, struct op_pool *shapes, const char *name,
		      struct op_value_list *arguments, struct op_value_list *result);
void op_libc_signatures_free(struct op_libc_signatures *table);
