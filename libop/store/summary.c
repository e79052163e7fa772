// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/summary.h"

#include "libop/base/file.h"

/* The numbers are part of the file format. */
enum flag {
	PRESENT = 1,
	TIMELESS = 2,
};

enum {
	TAIL_SIZE = 512 /* holds any end chunk but one with a long reason */
};

bool op_spans_touch(const struct op_spans *spans, uint64_t first, uint64_t last)
{
	op_vec_each(span, spans)
		if (span->from <= last && first < span->to)
			return true;
	return false;
}

void op_summary_add(struct op_summary *summary, const struct op_chunk *chunk)
{
	if (!op_chunk_has_times(chunk))
		return;
	uint64_t last = OP_MAX(chunk->first_time, chunk->last_time);

	summary->timeless |= !chunk->first_time;
	if (!last)
		return;
	summary->first = OP_MIN(summary->first ?: UINT64_MAX, chunk->first_time ?: last);
	summary->last = OP_MAX(summary->last, last);
}

void op_summary_add_waits(struct op_summary *summary, const struct op_samples *timed)
{
	op_vec_each(row, timed)
		if (row->place.state != OP_STATE_RUNNING)
			summary->wait_end =
				OP_MAX(summary->wait_end, op_add_saturated(row->time, row->weight));
}

void op_summary_add_code(struct op_summary *summary, const struct op_catalog *catalog)
{
	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_JIT_CODE); id++) {
		uint32_t process = op_catalog_jit_code(catalog, id)->process;

		if (process && process <= op_catalog_count(catalog, OP_PROCESS))
			summary->jit_pids |=
				op_summary_pid(op_catalog_process(catalog, process)->pid);
	}
}

void op_summary_encode(struct op_buf *out, const struct op_summary *summary)
{
	op_buf_varint(out, PRESENT | (summary->timeless ? TIMELESS : 0));
	op_buf_varint(out, summary->first);
	op_buf_varint(out, summary->last - summary->first);
	op_buf_varint(out, summary->wait_end);
	op_buf_varint(out, summary->jit_pids);
	op_buf_varint(out, summary->bin_width);
	if (summary->code_index)
		op_buf_varint(out, summary->code_index);
}

bool op_summary_decode(struct op_cursor end, struct op_summary *summary)
{
	struct op_summary found;

	op_cursor_varint(&end);
	op_cursor_varint(&end);
	op_cursor_string(&end);
	uint64_t flags = op_cursor_varint(&end);

	found.timeless = flags & TIMELESS;
	found.first = op_cursor_varint(&end);
	found.last = op_add_saturated(found.first, op_cursor_varint(&end));
	found.wait_end = op_cursor_varint(&end);
	found.jit_pids = op_cursor_varint(&end);
	found.bin_width = op_cursor_varint(&end);
	if (end.failed || !(flags & PRESENT))
		return false;
	found.code_index = op_cursor_varint(&end); /* 0 if it is left out */
	*summary = found;
	return true;
}

bool op_summary_read(int fd, uint64_t size, struct op_summary *summary)
{
	op_auto_buf struct op_buf payload = { 0 };
	uint8_t tail[TAIL_SIZE];
	size_t length = OP_MIN(size, sizeof(tail));
	struct op_chunk chunk;

	if (op_read_at(fd, tail, length, size - length))
		return false;
	for (size_t stored = 0; stored + OP_CHUNK_HEADER_SIZE <= length; stored++) {
		const uint8_t *bytes = tail + length - stored;

		if (!op_chunk_decode(bytes - OP_CHUNK_HEADER_SIZE, &chunk))
			continue;
		return chunk.type == OP_CHUNK_END && chunk.stored_size == stored &&
		       !(chunk.flags & (OP_CHUNK_ZSTD | OP_CHUNK_RESERVED)) &&
		       op_chunk_unpack(&chunk, bytes, &payload, NULL) &&
		       op_summary_decode(op_cursor_over(payload.data, payload.len), summary);
	}
	return false;
}
