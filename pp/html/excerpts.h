// SPDX-License-Identifier: GPL-2.0-or-later
/* The lines of source that belong to the functions of a report. No others go into it. */
#pragma once

#include "pp/view/source_files.h"

struct pp_excerpt_range {
	uint64_t owner;
	uint32_t file, first, last;
};

struct pp_excerpt_file {
	const struct pp_image *image; /* the first that names it */
	const uint8_t *checksum;
	OP_VEC(struct pp_excerpt_range) shown;
};

/* A zeroed one is empty. */
struct pp_excerpts {
	struct op_map by_pointer; /* the IDs of paths */
	struct op_pool paths;
	OP_VEC(struct pp_excerpt_file) files; /* by ID, less 1 */
	OP_VEC(struct pp_excerpt_range) ranges;
	bool failed; /* for want of memory, which pp_excerpts_write() reports */
};

/* Where the paths of some locations come from. It must outlive the excerpts. */
struct pp_excerpt_origin {
	const struct pp_image *image;
	const struct op_sources *sources;
};

/* The ID of a path; 0 for NULL. */
uint32_t pp_excerpt_file(struct pp_excerpts *excerpts, struct pp_excerpt_origin origin,
			 const char *path);
/* Keys for functions. The copies of an inlined one are known by where it is declared. */
uint64_t pp_excerpt_inlined(struct pp_excerpts *excerpts, struct pp_excerpt_origin origin,
			    struct op_location declared);
uint64_t pp_excerpt_owner(struct pp_excerpts *excerpts, struct pp_excerpt_origin origin,
			  const struct pp_symbol *symbol);
/* Gives the function a line. */
void pp_excerpt_cover(struct pp_excerpts *excerpts, uint64_t owner, uint32_t file, uint32_t line);
/* After the last: joins each function's lines into ranges. */
void pp_excerpts_join(struct pp_excerpts *excerpts);

/* A function's ranges, as JSON. Their lines are then shown. */
void pp_excerpt_write_ranges(struct pp_excerpts *excerpts, uint64_t owner, FILE *out);
/* The files and their shown lines, as JSON. Warns of missing and changed ones. -1 without memory.
 */
int pp_excerpts_write(struct pp_excerpts *excerpts, const struct pp_source_search *search,
		      FILE *out);
void pp_excerpts_free(struct pp_excerpts *excerpts);
