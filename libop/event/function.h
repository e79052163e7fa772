// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a function in an ELF file that anyone may have crafted. Private to libop/event. */
#pragma once

#include <stdint.h>

#include "libop/base/error.h"

/* The file offset of the function's first instruction. */
int op_function_offset(const char *path, const char *name, uint64_t *offset,
		       struct op_error *error);
