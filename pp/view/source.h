// SPDX-License-Identifier: GPL-2.0-or-later
/* Source files with their samples beside each line. */
#pragma once

#include "pp/view/annotation.h"

/*
 * Needs a profile of PP_DEPTH_INLINES if the annotation is inclusive, or else of PP_DEPTH_LINES.
 * Says through op_warn() which samples are on no line shown.
 */
int pp_print_sources(const struct pp_view *view, const struct pp_annotation *annotation,
		     struct op_error *error);
