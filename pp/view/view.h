// SPDX-License-Identifier: GPL-2.0-or-later
/* The views. Each writes to `out`, whose errors the caller checks when it closes it. */
#pragma once

#include <stdio.h>

#include "pp/model/rows.h"

struct pp_view {
	const struct pp_profile *profile;
	FILE *out;
	struct pp_sheet *sheet; /* unless NULL, it gets the rows, and `no_header` is set */
	double threshold;	/* in percent */
	bool confidence;

	bool no_header, long_names, global_percent;
	bool addresses, accumulated, locations, details;
	bool lines; /* rows are source lines, not symbols */
	struct pp_order order;
};

/* The machine, the events and the classes, with `prefix` before each line. */
void pp_print_preamble(const struct pp_view *view, const char *prefix);
/* "EVENT:COUNT", "tid:N" and so on; cut to fit. */
void pp_class_title(const struct pp_profile *profile, const struct pp_class *class, char *title,
		    size_t size);

/* One row per application, with its dependent images below it. */
int pp_print_summary(const struct pp_view *view, struct op_error *error);
/* One row per symbol or line, with its addresses below it if view->details. */
int pp_print_symbols(const struct pp_view *view, struct op_error *error);

/* These need profile->stacks. A block for each function, with its callers and callees. */
int pp_print_call_graph(const struct pp_view *view, struct op_error *error);
/* One row per function, with the samples of what it calls and without. */
int pp_print_children(const struct pp_view *view, struct op_error *error);
/* One row per path of calls: from the roots down, or from the sampled functions up. */
int pp_print_tree(const struct pp_view *view, bool callers, struct op_error *error);

static inline const char *pp_image_name(const struct pp_view *view, const struct pp_image *image)
{
	return view->long_names ? image->name : image->short_name;
}
