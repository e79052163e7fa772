// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The compressed records of a file are pieces of one Zstandard stream, which holds more records.
 * Those may straddle the pieces, and plain records may come in between.
 */
#include "libop/import/perf_data.h"

#define HEADER_SIZE sizeof(struct perf_event_header)

enum {
	WINDOW_SIZE = 256 << 10, /* a record has less than 64 KiB */
	/* Copies of one unchanging stack shrink by a factor of about 2000. */
	MAX_RATIO = 8192,
	FREE_BYTES = 16 << 20,
};

/* What a step has come to, unless it has failed. */
enum step {
	ENDED,
	FOUND,
	GOES_ON
};

static enum step end_with(struct perfdata_stream *stream, const char *flaw)
{
	stream->flaw = stream->flaw ?: flaw;
	return ENDED;
}

/* Returns the size of the whole record, which may be more than there is; 0 without a header. */
static size_t peek(struct op_cursor in, struct perfdata_record *record)
{
	record->type = op_cursor_u32(&in);
	record->misc = op_cursor_u16(&in);
	size_t size = op_cursor_u16(&in);

	record->body = op_cursor_part(&in, size - HEADER_SIZE);
	return size;
}

static int unpack(struct perfdata *perf, struct op_error *error)
{
	struct perfdata_stream *stream = &perf->stream;
	size_t kept = stream->unpacked.left;
	ZSTD_outBuffer out = { stream->window, WINDOW_SIZE, kept };

	memmove(stream->window, stream->unpacked.at, kept);
	size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);

	if (ZSTD_isError(result))
		return end_with(stream, "the compressed data is damaged");
	stream->unpacked = op_cursor_over(stream->window, out.pos);
	stream->may_have_more = out.pos == out.size;
	stream->unpacked_bytes += out.pos - kept;
	if (stream->unpacked_bytes > FREE_BYTES + stream->packed_bytes * MAX_RATIO)
		return perfdata_damaged(perf, "it unpacks to more than 8192 times its size", error);
	return op_input_check_stop(perf->import->input, error) ?: GOES_ON;
}

static int take_packed(struct perfdata_stream *stream, const struct perfdata_record *record,
		       struct op_error *error)
{
	struct op_cursor in = record->body;

	/* The second kind is padded, so it states its length. */
	if (record->type == PERFDATA_COMPRESSED2)
		in = op_cursor_part(&in, op_cursor_u64(&in));
	if (in.failed)
		return end_with(stream, "the compressed data is damaged");
	if (!stream->zstd) {
		stream->zstd = ZSTD_createDCtx();
		stream->window = malloc(WINDOW_SIZE);
		stream->unpacked = op_cursor_over(stream->window, 0);
	}
	if (!stream->zstd || !stream->window)
		return op_fail_memory(error);
	stream->packed = (ZSTD_inBuffer){ in.at, in.left, 0 };
	stream->packed_bytes += in.left;
	return GOES_ON;
}

static int read_plain(struct perfdata *perf, struct perfdata_record *record, struct op_error *error)
{
	static const char cut[] = "the file ends within a record";
	struct perfdata_stream *stream = &perf->stream;
	struct op_input *input = perf->import->input;
	int result = op_input_skip(input, stream->payload, error);

	stream->payload = 0;
	if (result)
		return result < 0 ? -1 : (int)end_with(stream, cut);
	if (input->offset < stream->end && op_input_fill(input, HEADER_SIZE, error))
		return -1;
	if (input->offset >= stream->end || !input->rest.left)
		return end_with(stream, stream->unpacked.left ? cut : NULL);
	if (input->rest.left < HEADER_SIZE)
		return end_with(stream, cut);
	size_t size = peek(input->rest, record);

	if (size < HEADER_SIZE || size > stream->end - input->offset)
		return end_with(stream, "a record has an impossible size");
	if (op_input_fill(input, size, error))
		return -1;
	if (input->rest.left < size)
		return end_with(stream, cut);
	peek(op_input_take(input, size), record);

	struct op_cursor body = record->body;

	if (record->type == PERFDATA_COMPRESSED || record->type == PERFDATA_COMPRESSED2)
		return take_packed(stream, record, error);
	if (record->type == PERFDATA_TRACING_DATA)
		stream->payload = op_cursor_u32(&body);
	if (record->type == PERFDATA_AUXTRACE)
		stream->payload = op_cursor_u64(&body);
	return FOUND;
}

static int step(struct perfdata *perf, struct perfdata_record *record, struct op_error *error)
{
	struct perfdata_stream *stream = &perf->stream;

	if (stream->unpacked.left >= HEADER_SIZE) {
		size_t size = peek(stream->unpacked, record);

		if (size < HEADER_SIZE)
			return end_with(stream, "a record has an impossible size");
		if (size <= stream->unpacked.left) {
			op_cursor_take(&stream->unpacked, size);
			return FOUND;
		}
	}
	if (stream->packed.pos < stream->packed.size || stream->may_have_more)
		return unpack(perf, error);
	return read_plain(perf, record, error);
}

int perfdata_next_record(struct perfdata *perf, struct perfdata_record *record,
			 struct op_error *error)
{
	int result;

	do
		result = step(perf, record, error);
	while (result == GOES_ON);
	return result;
}
