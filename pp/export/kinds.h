// SPDX-License-Identifier: GPL-2.0-or-later
/* The kinds of frame that pictures tell apart. */
#pragma once

#include "pp/model/stacks.h"

enum pp_kind {
	PP_KIND_USER,
	PP_KIND_KERNEL,
	PP_KIND_JIT,
	PP_KIND_INLINED,
	PP_KIND_OFF_CPU, /* the markers that end the stack of a waiting thread */
	PP_KIND_MARKER,	 /* any other */
	PP_KINDS
};

enum pp_kind pp_kind_of(const struct pp_stacks *stacks, const struct pp_symbol *symbol);
/* One word in lower case, which may have a hyphen. */
const char *pp_kind_name(enum pp_kind kind);
