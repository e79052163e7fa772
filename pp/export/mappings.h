// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lays the images out in one address space, as pprof expects them. A recording does not say where
 * its files lay, and each process had them elsewhere.
 */
#pragma once

#include "pp/model/profile.h"

/* A part of an image in which link-time addresses and offsets run in step. */
struct pp_mapping {
	const struct pp_image *image;
	uint64_t bias;	      /* a link-time address less its offset */
	uint64_t first, last; /* link-time addresses */
	bool has_lines;

	/* Once they are placed: */
	uint64_t shift; /* to be added to a link-time address */
	uint64_t file_offset;
};

/* A zeroed one is empty. */
struct pp_mappings {
	OP_VEC(struct pp_mapping) all; /* an ID is an index plus 1 */
	struct op_pool keys;
};

/* Returns the ID of a mapping that now holds the site, or 0 without memory. */
uint32_t pp_mappings_add(struct pp_mappings *mappings, const struct pp_entry *site);
/* Comes after the last addition. The first mapping keeps its link-time addresses. */
void pp_mappings_place(struct pp_mappings *mappings);
void pp_mappings_free(struct pp_mappings *mappings);
