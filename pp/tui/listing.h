// SPDX-License-Identifier: GPL-2.0-or-later
/* One function of a snapshot, which must outlive it, as source lines and as instructions. */
#pragma once

#include "pp/model/assembly.h"
#include "pp/tui/snapshot.h"
#include "pp/view/source_files.h"

struct tui_file {
	const char *path;	    /* NULL for the samples that have no line */
	const struct pp_row *lines; /* with samples, ascending */
	size_t count;
	uint32_t first, last; /* the lines of the function itself; 0 in other files */
	bool readable;
	struct pp_source source;
};

struct tui_listing {
	uint64_t key; /* of the function that was asked for */
	struct op_list notices;
	struct op_error error;

	/* Or, for an inlined one, the function that holds most of it. NULL if it has no code. */
	const struct pp_symbol *symbol;
	struct pp_rows function; /* one row */
	struct pp_rows lines;	 /* by line, with the samples of what is inlined there */
	OP_VEC(struct tui_file) files;
	struct pp_assembly assembly;
	struct pp_rows addresses; /* in its stead, if it has no instructions */
	uint64_t inlined_at;	  /* for an inlined function, its heaviest address */

	/* Copies of the snapshot's entries: as they are, and in the same order with their lines. */
	OP_VEC(struct pp_entry) entries, located;
	OP_VEC(const struct pp_frame *) frames; /* of each instruction */
	struct pp_profile names;		/* only owns the frames and the paths */
};

/* Fills a listing that is zeroed but for its key. */
void tui_listing_load(struct tui_listing *listing, const struct tui_snapshot *snapshot,
		      const struct pp_request *request, const struct pp_source_search *sources);
void tui_listing_destroy(struct tui_listing *listing);

/* NULL if it has none. */
static inline const struct pp_function *tui_instructions(const struct tui_listing *listing)
{
	const struct pp_function *function = listing->assembly.functions.at;

	return function && function->instructions.len ? function : NULL;
}
