// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/pattern.h"
#include "libop/image/demangle.h"

const char *op_short_name(struct op_pool *pool, const char *mangled)
{
	return op_demangle(pool, mangled, OP_DEMANGLE_NORMAL);
}
