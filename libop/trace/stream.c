// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/stream.h"

#include <inttypes.h>

#include "libop/base/file.h"

enum {
	BLOCK_SIZE = 32 << 10,
	MAX_CHUNK = 64 << 20,
	MAX_MEMORY = 1 << 30,
	/* Every event begins with its type, its flags and its task. */
	COMMON_SIZE = 8,
	TASK_OFFSET = 4,
	/* An entry's header has 5 bits for a length in words or one of these, and 27 for time. */
	LONG_EVENT = 0,
	PADDING = 29,
	TIME_EXTEND = 30,
	TIME_STAMP = 31,
	DELTA_BITS = 27,
	STAMP_BITS = 59,
};

/* In a page's count of bytes. */
#define EVENTS_WERE_LOST (UINT64_C(1) << 31)
#define LOSS_IS_COUNTED (UINT64_C(1) << 30)

void op_trace_stream_init(struct op_trace_stream *stream, struct op_trace_file *file,
			  uint32_t index, size_t *memory)
{
	const struct op_trace_extent *extent = &file->extents.at[index];
	/* The size leaves out the count of chunks. */
	uint64_t end = op_add_saturated(op_add_saturated(extent->offset, extent->size),
					extent->compressed ? 4 : 0);

	*stream = (struct op_trace_stream){
		.file = file,
		.extent = extent,
		.memory = memory,
		.offset = OP_MIN(extent->offset, file->size),
		.end = OP_MIN(end, file->size),
		.cut = !extent->compressed && end > file->size,
		.next = { .instance = extent->instance, .cpu = extent->cpu, .stream = index },
	};
	stream->next.file = file;
}

static void note_damage(struct op_trace_stream *stream, const char *what)
{
	const char *instance = stream->file->instances.at[stream->extent->instance].name;

	if (stream->gap != OP_TRACE_DAMAGE)
		op_trace_damage(stream->file, "CPU %" PRIu32 "%s%s: %s", stream->extent->cpu,
				*instance ? " of " : "", instance, what);
	stream->gap = OP_TRACE_DAMAGE;
	stream->count_is_unknown = true;
}

static int read_bytes(struct op_trace_stream *stream, void *into, size_t size,
		      struct op_error *error)
{
	if (op_read_at(stream->file->fd, into, size, stream->offset))
		return op_fail_errno(error, "cannot read %s", stream->file->path);
	stream->offset += size;
	return 0;
}

static int make_room(struct op_trace_stream *stream, size_t size, struct op_error *error)
{
	*stream->memory -= stream->block.cap;
	if (!op_buf_reserve(&stream->block, size + 1))
		return op_fail_memory(error);
	*stream->memory += stream->block.cap;
	if (*stream->memory > MAX_MEMORY)
		return op_fail(error, E2BIG,
			       "%s exceeds the limit of 1 GiB for a block of each CPU",
			       stream->file->path);
	return 0;
}

static int read_plain(struct op_trace_stream *stream, struct op_error *error)
{
	size_t size = OP_MAX(stream->extent->page_size, (uint32_t)BLOCK_SIZE);

	size = OP_MIN(size, stream->end - stream->offset);
	if (make_room(stream, size, error) || read_bytes(stream, stream->block.data, size, error))
		return -1;
	stream->pages = op_cursor_over(stream->block.data, size);
	return 0;
}

static int read_word(struct op_trace_stream *stream, uint64_t *value, struct op_error *error)
{
	uint8_t bytes[4] = { 0 };
	struct op_cursor from = op_cursor_over(bytes, sizeof(bytes));

	*value = 0;
	stream->cut |= stream->end - stream->offset < sizeof(bytes);
	if (stream->cut)
		return 0;
	if (read_bytes(stream, bytes, sizeof(bytes), error))
		return -1;
	*value = op_trace_take(stream->file, &from, sizeof(bytes));
	return 0;
}

static int read_chunk(struct op_trace_stream *stream, struct op_error *error)
{
	uint64_t packed_size, size;

	if (read_word(stream, &packed_size, error) || read_word(stream, &size, error))
		return -1;
	if (stream->cut || packed_size > OP_MIN(stream->end - stream->offset, MAX_CHUNK) ||
	    size > MAX_CHUNK) {
		stream->cut = true;
		stream->chunks_left = 0;
		return 0;
	}
	op_auto_free uint8_t *packed = malloc(packed_size + 1);

	stream->chunks_left--;
	if (!packed)
		return op_fail_memory(error);
	if (make_room(stream, size, error) || read_bytes(stream, packed, packed_size, error))
		return -1;
	if (op_trace_unpack(stream->file, op_cursor_over(packed, packed_size), stream->block.data,
			    size))
		stream->pages = op_cursor_over(stream->block.data, size);
	else
		note_damage(stream, "a compressed chunk is damaged, and was skipped");
	return 0;
}

static void open_page(struct op_trace_stream *stream)
{
	const struct op_trace_file *file = stream->file;
	size_t page_size = stream->extent->page_size;
	struct op_cursor page =
		op_cursor_part(&stream->pages, OP_MIN(page_size, stream->pages.left));
	uint64_t stamp = op_trace_take(file, &page, 8);
	uint64_t commit = op_trace_take(file, &page, file->long_size);
	uint64_t size = commit & (LOSS_IS_COUNTED - 1);

	if (size > page_size - 8 - file->long_size) {
		note_damage(stream, "a page is damaged, and was skipped");
		return;
	}
	stream->cut |= page.failed || size > page.left;
	stream->stamp = stamp;
	stream->events = op_cursor_part(&page, OP_MIN(size, page.left));
	if (!(commit & EVENTS_WERE_LOST))
		return;
	uint64_t count = commit & LOSS_IS_COUNTED ? op_trace_take(file, &page, file->long_size) : 0;

	stream->gap = stream->gap ?: OP_TRACE_LOSS;
	stream->lost = op_add_saturated(stream->lost, count);
	stream->count_is_unknown |= !count;
}

static bool fits_type(const struct op_trace_record *record)
{
	if (record->size < OP_MAX(record->type->least_size, (uint32_t)COMMON_SIZE))
		return false;
	if (record->type->has_dynamic_fields)
		op_vec_each(field, &record->type->fields)
			if (field->place >= OP_FIELD_DYNAMIC &&
			    op_trace_bytes(record, field).failed)
				return false;
	return true;
}

static void take_event(struct op_trace_stream *stream, struct op_cursor bytes)
{
	static const struct op_trace_type unknown = { "", "unknown", .index = UINT32_MAX };
	const struct op_trace_file *file = stream->file;
	struct op_trace_record *record = &stream->next;
	uint64_t time = stream->stamp;

	record->data = bytes.at;
	record->size = (uint32_t)bytes.left;
	uint64_t id = op_trace_take(file, &bytes, 2);

	record->type = op_map_pointer(&file->types.by_id, id) ?: &unknown;
	if (!fits_type(record)) {
		note_damage(stream, "an event does not fit its format, and was skipped");
		return;
	}
	if (file->multiplier)
		time = (uint64_t)((unsigned __int128)time * file->multiplier >> file->shift);
	record->time = time + file->time_offset;
	record->task = (uint32_t)op_trace_number_at(record, TASK_OFFSET, 4);
	stream->has_event = true;
}

static void read_entry(struct op_trace_stream *stream)
{
	const struct op_trace_file *file = stream->file;
	struct op_cursor *from = &stream->events, bytes = { 0 };
	uint64_t header = op_trace_take(file, from, 4);
	uint64_t kind = file->big_endian ? header >> DELTA_BITS : header & 31;
	uint64_t delta = file->big_endian ? header & ((1U << DELTA_BITS) - 1) : header >> 5;

	if (kind == PADDING && !delta) {
		from->left = 0;
	} else if (kind == TIME_EXTEND) {
		delta += op_trace_take(file, from, 4) << DELTA_BITS;
	} else if (kind == TIME_STAMP) {
		delta += op_trace_take(file, from, 4) << DELTA_BITS;
		stream->stamp = stream->stamp >> STAMP_BITS << STAMP_BITS;
	} else if (kind == LONG_EVENT || kind == PADDING) {
		/* The length counts itself. */
		bytes = op_cursor_part(from, ((op_trace_take(file, from, 4) + 3) & ~3ULL) - 4);
	} else {
		bytes = op_cursor_part(from, 4 * kind);
	}
	stream->stamp += delta;
	if (from->failed && !(stream->cut && !stream->pages.left && stream->offset == stream->end))
		note_damage(stream, "the end of a page is damaged, and was skipped");
	else if (!from->failed && kind < PADDING)
		take_event(stream, bytes);
}

int op_trace_stream_advance(struct op_trace_stream *stream, struct op_error *error)
{
	bool compressed = stream->extent->compressed;

	if (compressed && !stream->begun && read_word(stream, &stream->chunks_left, error))
		return -1;
	stream->begun = true;
	stream->has_event = stream->count_is_unknown = false;
	stream->gap = OP_TRACE_EVENT;
	stream->lost = 0;
	while (!stream->has_event) {
		if (stream->events.left) {
			read_entry(stream);
		} else if (stream->pages.left) {
			open_page(stream);
		} else if (compressed ? stream->chunks_left : stream->offset < stream->end) {
			if ((compressed ? read_chunk : read_plain)(stream, error))
				return -1;
		} else {
			if (stream->cut)
				note_damage(stream, "the data is cut short");
			break;
		}
	}
	return 0;
}
