// SPDX-License-Identifier: GPL-2.0-or-later
/* What stays of a function's name from one build or run to the next. */
#pragma once

#include "libop/base/buf.h"

/*
 * Appends the name without what a compiler adds to the copies and parts that it makes. Generated
 * code loses its tier, and the directory and line of its source.
 */
void pp_lasting_name(struct op_buf *out, const char *name, bool generated);
