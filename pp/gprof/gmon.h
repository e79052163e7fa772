// SPDX-License-Identifier: GPL-2.0-or-later
/* The gmon.out of one binary: histograms in samples, and arcs. */
#pragma once

#include "libop/base/buf.h"
#include "pp/model/rows.h"

struct pp_gmon {
	const struct pp_profile *profile; /* of one class, with its stacks */
	const struct pp_row *image;	  /* a row by build */
	unsigned pointer_size;
	bool big_endian;
	double threshold;
};

int pp_gmon_encode(const struct pp_gmon *gmon, struct op_buf *out, struct op_error *error);
/* Whether gprof will find the function. The samples of any other are left out. */
bool pp_gmon_knows(const struct pp_symbol *symbol);
