// SPDX-License-Identifier: GPL-2.0-or-later
/* What the end chunk says about its segment, so that the segment can be passed over unread. */
#pragma once

#include "libop/store/chunk.h"
#include "libop/store/sample.h"

/* Stored times, from the first to just before the second. */
struct op_span {
	uint64_t from, to;
};

struct op_spans {
	struct op_span *at;
	size_t len, cap;
};

/* Whether a span holds one of the times from `first` to `last`. */
bool op_spans_touch(const struct op_spans *spans, uint64_t first, uint64_t last);

/* A zeroed one is that of an empty segment. */
struct op_summary {
	bool timeless;	      /* some samples or losses cannot be placed in time */
	uint64_t first, last; /* of the others; 0 if there are none */
	uint64_t wait_end;    /* no wait lasts beyond this */
	uint64_t jit_pids;    /* op_summary_pid() of each process that has generated code */
	uint64_t bin_width;   /* to which it has been rolled up; 0 if it has not */
	uint64_t code_index;  /* the offset of its OP_CHUNK_CODE_PLACES; 0 if it has none */
};

static inline uint64_t op_summary_pid(uint64_t pid)
{
	return UINT64_C(1) << pid % 64;
}

void op_summary_add(struct op_summary *summary, const struct op_chunk *chunk);
void op_summary_add_waits(struct op_summary *summary, const struct op_samples *timed);
void op_summary_add_code(struct op_summary *summary, const struct op_catalog *catalog);
/* These fields follow the end chunk's reason. */
void op_summary_encode(struct op_buf *out, const struct op_summary *summary);
/* Takes an end chunk's whole payload. False if that has no summary. */
bool op_summary_decode(struct op_cursor end, struct op_summary *summary);
/* Looks for it in the last bytes of a segment of that size. */
bool op_summary_read(int fd, uint64_t size, struct op_summary *summary);
