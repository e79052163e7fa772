// SPDX-License-Identifier: GPL-2.0-or-later
/* The source lines that stand between instructions, chosen as objdump -S and -l choose them. */
#pragma once

#include "pp/view/annotation.h"

/* A zeroed one is ready. */
struct pp_interleaver {
	struct op_sources sources; /* owns the locations */
	struct op_map files;	   /* each is read, and complained of, once */
	uint64_t passage;
	struct op_location numbered; /* the last that -l has shown */
};

/* Forgets which lines have been shown. */
void pp_interleaver_restart(struct pp_interleaver *interleaver);
/* Prints what goes before an instruction of the image. -1 without memory. */
int pp_interleave(struct pp_interleaver *interleaver, struct pp_page *page,
		  const struct pp_image *image, const struct pp_instruction *instruction);
void pp_interleaver_free(struct pp_interleaver *interleaver);
