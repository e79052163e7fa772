// SPDX-License-Identifier: GPL-2.0-or-later
/* Sampled functions as objdump would list them, with the samples beside each instruction. */
#pragma once

#include "pp/view/annotation.h"

/*
 * Needs a profile of PP_DEPTH_SYMBOLS, and the request that loaded it. Says through op_warn() which
 * samples are beside no instruction.
 */
int pp_print_assembly(const struct pp_view *view, const struct pp_request *request,
		      const struct pp_annotation *annotation, struct op_error *error);
