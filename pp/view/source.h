// SPDX-License-Identifier: GPL-2.0-or-later
/* Source files with their samples beside each line. */
#pragma once

#include "pp/view/source_files.h"
#include "pp/view/view.h"

struct pp_annotation {
	char **command_line; /* for the banner; ends with NULL */
	char *output_dir;    /* or NULL for the view's stream */
	struct pp_source_search sources;
};

/* Needs a profile of PP_DEPTH_LINES. Says through op_warn() which samples are on no line shown. */
int pp_print_sources(const struct pp_view *view, const struct pp_annotation *annotation,
		     struct op_error *error);
