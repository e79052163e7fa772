// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes the records of one stream, a chunk at a time. */
#pragma once

#include "libop/calls/reader.h"

enum op_step_kind {
	OP_STEP_BEGIN, /* nothing has been loaded yet */
	OP_STEP_CALL,
	OP_STEP_RETURN,
	OP_STEP_UNWOUND,
	OP_STEP_ESTIMATED,
	OP_STEP_STACK,
	OP_STEP_GAP,  /* at the time of the step before it */
	OP_STEP_LATE, /* the stream's first chunks are missing */
	OP_STEP_EXIT,
	OP_STEP_END,
};

/* Its cursors last until the next step. */
struct op_step {
	enum op_step_kind kind;
	uint64_t time;	       /* in nanoseconds; it never falls */
	uint64_t number;       /* a call's symbol; or the records lost in a gap, if that is known */
	struct op_cursor body; /* of a stack; or the values, which lie at NULL if there are none */
};

struct op_stream_reader {
	struct op_calls_reader *reader;
	const struct op_calls_stream *stream;
	struct op_step step;
	struct op_cursor rest; /* of the payload */
	uint64_t ticks;
	struct op_tick_line line;

	struct op_buf payload, values;
	size_t next_chunk;
	uint64_t next_number;
	bool has_time; /* so a chunk can continue */
	bool is_in_gap;
};

void op_stream_begin(struct op_stream_reader *in, struct op_calls_reader *reader,
		     const struct op_calls_stream *stream);
/* -1 without memory. */
int op_stream_next(struct op_stream_reader *in);
/* From the stream's unit. */
uint64_t op_stream_ns(struct op_stream_reader *in, uint64_t time);
void op_stream_free(struct op_stream_reader *in);
