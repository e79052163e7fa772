/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the addresses of one image their symbols and lines, all at once. */
#pragma once

#include "libop/image/symtab.h"
#include "pp/model/profile.h"

/* An address that a report needs. */
struct pp_site {
	uint32_t image;
	uint64_t offset;

	uint64_t vma;
	const struct pp_frame *frame; /* the innermost */
	enum op_debug_gap gap;
};

/*
 * Completes distinct sites of one image, and what the profile says about the image's file. -1
 * without memory.
 */
int pp_resolve(struct pp_profile *profile, const struct pp_request *request, struct pp_site *sites,
	       size_t count);
/* Sets `wanted` and `excluded`, by the symbol's name and by that name before demangling. */
void pp_symbol_filter(struct pp_symbol *symbol, const struct pp_request *request,
		      const char *raw_name);
