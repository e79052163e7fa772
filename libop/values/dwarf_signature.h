// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides where each of a function's values can be found for certain. */
#pragma once

#include "libop/values/dwarf_types.h"

/* `name` is that of the symbol, whose suffix tells a clone. -1 without memory. */
int op_dwarf_signature(struct op_dwarf_types *types, struct op_dwarf_function *function,
		       const char *name, struct op_value_list *arguments,
		       struct op_value_list *result);
