// SPDX-License-Identifier: GPL-2.0-or-later
/* The formats of `opcalls export`. Each walks the trace, and writes nothing before it refuses. */
#pragma once

#include "pp/timeline/timeline.h"
#include "utils/calls/view.h"

int export_folded(struct view *view, bool by_calls, FILE *out, struct op_error *error);
int export_svg(struct view *view, bool by_calls, FILE *out, struct op_error *error);
int export_timeline(struct view *view, enum pp_timeline_format format, FILE *out,
		    struct op_error *error);
