// SPDX-License-Identifier: GPL-2.0-or-later
/* The events of one extent, decoded from the pages of the kernel's ring buffer. */
#pragma once

#include "libop/trace/record.h"

struct op_trace_stream {
	struct op_trace_file *file;
	const struct op_trace_extent *extent;
	size_t *memory; /* that all the streams hold */
	uint64_t offset, end, chunks_left, stamp;
	bool begun, cut;
	struct op_buf block;
	struct op_cursor pages, events;

	/* What op_trace_stream_advance() has found: a gap, an event, both in that order, or none.
	 */
	enum op_trace_kind gap; /* OP_TRACE_EVENT for none */
	uint64_t lost;
	bool count_is_unknown, has_event;
	struct op_trace_record next;
};

void op_trace_stream_init(struct op_trace_stream *stream, struct op_trace_file *file,
			  uint32_t index, size_t *memory);
/* Damage becomes a gap. It fails only if the file cannot be read, or for lack of memory. */
int op_trace_stream_advance(struct op_trace_stream *stream, struct op_error *error);
