// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns another profiler's file into segments. */
#pragma once

#include "libop/image/search.h"
#include "libop/import/input.h"
#include "libop/keep/keeper.h"
#include "libop/store/writer.h"

/* Zero it, and set the first group of members. All pointers but the first may be NULL. */
struct op_import {
	struct op_input *input;
	int dir; /* gets the segments; after a failure they are of no use */
	struct op_access access;
	struct op_keeper *keeper;
	const struct op_search *search; /* for binaries, by name */
	const char *build_id_cache;	/* perf's */
	const char *kallsyms;		/* of the boot that was recorded */
	bool verbose;

	uint64_t samples, lost;
	struct op_writer *writer; /* NULL between segments */
	struct op_list notes;
	bool notes_failed;
};

typedef int op_import_fn(struct op_import *import, struct op_error *error);

op_import_fn op_import_perf_data;
op_import_fn op_import_folded;

/* Chooses one of those by the first bytes. NULL for a kind of file that neither takes. */
op_import_fn *op_import_choose(struct op_input *input, struct op_error *error);
void op_import_free(struct op_import *import);

/* The rest is for the importers. */

/* Tells the user now, and every report later. */
OP_PRINTF(2, 3) void op_import_note(struct op_import *import, const char *format, ...);
/* Ends the segment, if there is one, and begins the next. */
int op_import_next_segment(struct op_import *import, const struct op_recording *recording,
			   bool binned, struct op_error *error);
bool op_import_needs_segment(const struct op_import *import);
/* Ends the last segment. It fails if there were no samples. */
int op_import_finish(struct op_import *import, struct op_error *error);
