// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/stream.h"

uint64_t op_stream_ns(struct op_stream_reader *in, uint64_t time)
{
	static const struct op_ticks none;

	return op_ticks_convert(in->stream->level < OP_LEVEL_KERNEL ? &in->reader->ticks : &none,
				&in->line, time);
}

void op_stream_begin(struct op_stream_reader *in, struct op_calls_reader *reader,
		     const struct op_calls_stream *stream)
{
	*in = (struct op_stream_reader){ .reader = reader, .stream = stream };
	/* With no chunk to begin at, there is no such time. */
	if (stream->first_time < OP_CALLS_MAX_TIME)
		in->step.time = op_stream_ns(in, stream->first_time);
}

void op_stream_free(struct op_stream_reader *in)
{
	op_buf_free(&in->payload);
	op_buf_free(&in->values);
}

/* Those that return a bool say whether they have made a step. */

static bool make_step(struct op_stream_reader *in, enum op_step_kind kind)
{
	uint64_t time = op_stream_ns(in, in->ticks);

	in->step.kind = kind;
	in->step.time = OP_MAX(in->step.time, time);
	in->is_in_gap = false;
	return true;
}

/* Nothing more can be used until a chunk that stands alone. */
static bool break_off(struct op_stream_reader *in, enum op_step_kind kind)
{
	bool is_news = !in->is_in_gap;

	in->rest.left = 0;
	in->has_time = false;
	in->is_in_gap = true;
	in->step = (struct op_step){ kind, .time = in->step.time };
	return is_news;
}

static bool give_up_chunk(struct op_stream_reader *in)
{
	in->reader->damages++;
	return break_off(in, OP_STEP_GAP);
}

static bool load_chunk(struct op_stream_reader *in)
{
	if (in->next_chunk == in->stream->chunks.len) {
		op_stream_free(in);
		in->step = (struct op_step){ OP_STEP_END, .time = in->step.time };
		return true;
	}
	const struct op_calls_place *place = &in->stream->chunks.at[in->next_chunk];
	struct op_chunk chunk;

	if (place->number > in->next_number) {
		in->next_number = place->number;
		return break_off(in, in->next_chunk ? OP_STEP_GAP : OP_STEP_LATE);
	}
	in->next_chunk++;
	if (place->number < in->next_number)
		return false; /* a repeat */
	in->next_number++;
	if (!op_calls_read_chunk(in->reader, place->offset, &chunk, &in->payload))
		return give_up_chunk(in) || in->payload.failed;
	if (!(chunk.flags & OP_CALLS_CHUNK_CONTINUES))
		in->has_time = false;
	else if (!in->has_time)
		return break_off(in, OP_STEP_GAP);
	in->rest = op_cursor_over(in->payload.data, in->payload.len);
	return false;
}

/* They are copied, as the call that they belong to may be in the next chunk. */
static void keep_values(struct op_stream_reader *in, struct op_cursor body)
{
	in->values.len = 0;
	op_buf_put(&in->values, body.at, body.left);
	in->step.body = op_cursor_over(in->values.data ?: (const uint8_t *)"", in->values.len);
}

static bool read_extended(struct op_stream_reader *in, unsigned which)
{
	struct op_cursor body = op_cursor_part(&in->rest, op_cursor_varint(&in->rest));

	if (which == OP_CALLS_TIME) {
		in->ticks = op_cursor_u64(&body);
		in->has_time = in->ticks < OP_CALLS_MAX_TIME;
	}
	if (body.failed || !in->has_time)
		return give_up_chunk(in);
	switch (which) {
	case OP_CALLS_UNWOUND:
		return make_step(in, OP_STEP_UNWOUND);
	case OP_CALLS_ESTIMATED:
		return make_step(in, OP_STEP_ESTIMATED);
	case OP_CALLS_VALUES:
		keep_values(in, body);
		return false;
	case OP_CALLS_STACK:
		in->step.body = body;
		return make_step(in, OP_STEP_STACK);
	case OP_CALLS_LOSS:
		in->step = (struct op_step){ OP_STEP_GAP, in->step.time,
					     .number = op_cursor_varint(&body) };
		return true;
	case OP_CALLS_EXIT:
		return make_step(in, OP_STEP_EXIT);
	default:
		return false;
	}
}

static bool read_record(struct op_stream_reader *in)
{
	unsigned head = op_cursor_u16(&in->rest), kind = head & ((1 << OP_CALLS_KIND_BITS) - 1);

	if (kind == OP_CALLS_EXTENDED)
		return read_extended(in, head >> OP_CALLS_KIND_BITS);
	if (kind != OP_CALLS_RETURN)
		in->step.number =
			kind == OP_CALLS_CALL ? op_cursor_u16(&in->rest) : op_cursor_u32(&in->rest);
	if (in->rest.failed || !in->has_time)
		return give_up_chunk(in);
	in->ticks += head >> OP_CALLS_KIND_BITS;
	return make_step(in, kind == OP_CALLS_RETURN ? OP_STEP_RETURN : OP_STEP_CALL);
}

int op_stream_next(struct op_stream_reader *in)
{
	in->step.body = (struct op_cursor){ 0 };
	while (!(in->rest.left ? read_record(in) : load_chunk(in)))
		;
	return in->payload.failed || in->values.failed ? -1 : 0;
}
