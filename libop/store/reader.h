// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads segments. It takes no lock, gives what is intact, and warns (op_warn) about the rest: only
 * a file that cannot be opened, a newer format or a lack of memory is an error.
 */
#pragma once

#include <limits.h>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/store/catalog.h"
#include "libop/store/endings.h"
#include "libop/store/sample.h"
#include "libop/store/summary.h"

#define OP_DAEMON_TOOL "oprofiled" /* as its recordings name it */

enum {
	OP_SEGMENT_PATH = PATH_MAX + NAME_MAX + 2
};

/* Gets each sample, with the IDs of the reader's catalog. `recording` is 0 if it was lost. */
typedef int op_sample_fn(void *context, uint32_t recording, const struct op_sample *sample,
			 struct op_error *error);

/* Zero it, and set the first two members. The rest accumulates over everything that is read. */
struct op_reader {
	op_sample_fn *visit;
	void *context;

	uint64_t slice_end; /* during a visit, the last time of a bin; 0 for a timed sample */
	struct op_catalog catalog;
	uint64_t samples;
	uint64_t losses[OP_LOSSES];
	bool timeless_losses;	  /* some were counted for a range in which they may not lie */
	bool two_periods;	  /* a range was recorded twice, because the clock was set back */
	bool damaged_definitions; /* op_reader_read_kinds() has met damage, and said nothing */
	size_t segments;
	size_t flawed_segments; /* those that drew a warning */
};

int op_reader_read_segment(struct op_reader *reader, const char *path, struct op_error *error);
/* Reads the segments in a session's directory, oldest first. */
int op_reader_read_session(struct op_reader *reader, const char *path, struct op_error *error);

/* The chunks of a segment that are wanted: those that may hold something in the spans. */
struct op_selection {
	const struct op_spans *spans; /* NULL for all */
	uint64_t wait_end;	      /* from the segment's summary */
};

/* Reads one of the segments that op_session_list() has found. If it has gone, that is a warning. */
int op_reader_read_listed(struct op_reader *reader, const char *path, const struct op_list *names,
			  size_t index, const struct op_selection *selection,
			  struct op_endings *endings, struct op_error *error);

/* Adds only a segment's images to the catalog, and warns of nothing. Takes over `fd`. */
int op_reader_read_images(struct op_reader *reader, int fd, struct op_error *error);
/* The same for the kinds whose bits are set, which must include all that they refer to. */
int op_reader_read_kinds(struct op_reader *reader, int fd, unsigned kinds, struct op_error *error);
/* Adds only its recording, and gives that one's ID, or 0 if it is lost. The caller keeps `fd`. */
int op_reader_read_recording(struct op_reader *reader, int fd, uint32_t *id,
			     struct op_error *error);
void op_reader_free(struct op_reader *reader);

/* From its end chunk, or else from all its headers, with the worst assumed for the rest. */
int op_segment_summarize(int fd, const char *path, struct op_summary *summary,
			 struct op_error *error);
/* Whether a recorder is still writing to the file. */
bool op_segment_is_growing(int fd);
/* The time before which that recorder has written every sample; 0 if it does not tell. */
uint64_t op_segment_horizon(int fd);
