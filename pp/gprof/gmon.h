// SPDX-License-Identifier: GPL-2.0-or-later
/* The gmon.out of one binary: histograms in samples, and arcs. */
#pragma once

#include "libop/base/buf.h"
#include "pp/model/rows.h"

/* Zero it, and set the first three members. */
struct pp_gmon {
	const struct pp_profile *profile; /* of one class, with its stacks */
	const struct pp_row *image;	  /* a row by build */
	double threshold;

	unsigned pointer_size;
	bool big_endian;
	struct op_map starts; /* of the functions that gprof will find */
	uint64_t samples;     /* that the histogram has taken */
};

/* Takes the file that gprof will be given. -1 without memory. */
int pp_gmon_describe(struct pp_gmon *gmon, const struct op_elf *elf);
int pp_gmon_encode(struct pp_gmon *gmon, struct op_buf *out, struct op_error *error);
void pp_gmon_free(struct pp_gmon *gmon);
