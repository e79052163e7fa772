// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/kinds.h"

enum pp_kind pp_kind_of(const struct pp_stacks *stacks, const struct pp_symbol *symbol)
{
	const struct op_image *image = symbol->image->stored;

	if (symbol == &stacks->marker_symbols[PP_MARKER_RUNNABLE] ||
	    symbol == &stacks->marker_symbols[PP_MARKER_BLOCKED])
		return PP_KIND_OFF_CPU;
	if (pp_is_marker(symbol))
		return PP_KIND_MARKER;
	if (op_image_in_kernel(image))
		return PP_KIND_KERNEL;
	if (image->kind == OP_IMAGE_JIT || image->kind == OP_IMAGE_ANONYMOUS)
		return PP_KIND_JIT;
	return symbol->inlined ? PP_KIND_INLINED : PP_KIND_USER;
}

const char *pp_kind_name(enum pp_kind kind)
{
	static const char *const names[PP_KINDS] = {
		[PP_KIND_USER] = "user",       [PP_KIND_KERNEL] = "kernel",
		[PP_KIND_JIT] = "jit",	       [PP_KIND_INLINED] = "inlined",
		[PP_KIND_OFF_CPU] = "off-cpu", [PP_KIND_MARKER] = "marker",
	};

	return names[kind];
}
