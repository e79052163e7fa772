// SPDX-License-Identifier: GPL-2.0-or-later
/* The events and gaps of all of a file's CPUs and instances, merged by time. */
#pragma once

#include "libop/trace/stream.h"

/*
 * An instance's gaps, as of the latest record. A gap is open from the last event before it to the
 * first after it, or for ever if none follows.
 */
struct op_trace_gaps {
	uint32_t open;
	uint64_t closed, last_closed_at;
};

struct op_trace_reader {
	struct op_trace_file *file;
	struct op_trace_stream *streams;
	struct op_trace_gaps *gaps;	       /* for each instance */
	OP_VEC(struct op_trace_stream *) heap; /* the first holds the latest record */
	struct op_trace_record record;
	bool must_advance;
	size_t memory;
};

/* Free it after a failure too. It must not move. A file may have several readers. */
int op_trace_reader_init(struct op_trace_reader *reader, struct op_trace_file *file,
			 struct op_error *error);
/* Sets *record, which lasts until the next call, or is NULL at the end. */
int op_trace_read(struct op_trace_reader *reader, const struct op_trace_record **record,
		  struct op_error *error);
void op_trace_reader_free(struct op_trace_reader *reader);
