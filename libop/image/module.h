// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the file of a kernel module, and opens it as if it had been linked at OP_MODULE_BASE. */
#pragma once

#include "libop/image/binary.h"
#include "libop/image/module_link.h"

/* `name` is the kernel's for it. A file is believed only if it has the identity. */
enum op_binary_state op_module_file_open(struct op_binary *binary, const struct op_search *search,
					 const char *name, const char *identity);
