// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns C++ and Rust symbol names into what the programmer wrote. */
#pragma once

#include "libop/base/pool.h"

enum op_demangling {
	OP_DEMANGLE_NORMAL,
	OP_DEMANGLE_NONE,
	OP_DEMANGLE_SMART, /* also drops "std::" and the usual default template arguments */
	OP_DEMANGLE_BARE,  /* no parameters, result or clone suffix; std::ostream is spelt out */
};

/*
 * The readable name, interned in `pool`; NULL without memory. A name stays as it is if it is not
 * mangled, is longer than 8 KiB, would grow past 64 KiB, or takes more than 50 ms of CPU time.
 */
const char *op_demangle(struct op_pool *pool, const char *name, enum op_demangling style);
