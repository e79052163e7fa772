// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/reader.h"

#include <inttypes.h>
#include <limits.h>

#include "libop/base/file.h"

enum {
	SCAN_WINDOW = 16 << 10
};

static bool is_of_uftrace(const char *directory)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/task.txt", directory);
	return !access(path, F_OK);
}

static int open_file(struct op_calls_reader *reader, const char *path, struct op_error *error)
{
	struct stat status;
	bool is_directory = !stat(path, &status) && S_ISDIR(status.st_mode);

	if (asprintf(&reader->path, "%s%s", path, is_directory ? "/" OP_CALLS_FILE : "") < 0) {
		reader->path = NULL;
		return op_fail_memory(error);
	}
	reader->fd = op_open_regular(AT_FDCWD, reader->path, 0, &status);
	if (reader->fd < 0 && errno == ENOENT)
		return op_fail(error, ENOENT,
			       "there is no trace in %s%s. \"opcalls record PROGRAM\" makes one, "
			       "and -d DIR names another.",
			       path,
			       is_of_uftrace(path) ? " but one of uftrace, which only that reads"
						   : "");
	if (reader->fd < 0)
		return op_fail_errno(error, "cannot open %s", reader->path);
	reader->size = (uint64_t)status.st_size;
	return 0;
}

static int check_version(const struct op_calls_reader *reader, struct op_error *error)
{
	uint8_t header[OP_SEGMENT_HEADER_SIZE];
	uint32_t version = op_read_at(reader->fd, header, sizeof(header), 0)
				   ? 0
				   : op_file_header_decode(header, OP_CALLS_MAGIC);

	if (!version)
		return op_fail(error, EINVAL, "%s is no trace of opcalls, or its header is damaged",
			       reader->path);
	if (version > OP_CALLS_VERSION)
		return op_fail(error, ENOTSUP,
			       "%s has format version %" PRIu32 ", and this opcalls reads only "
			       "version %d. Use a newer one.",
			       reader->path, version, OP_CALLS_VERSION);
	return 0;
}

/* Moves *at to the next intact header. */
static bool find_header(const struct op_calls_reader *reader, uint64_t *at, struct op_chunk *chunk)
{
	uint8_t window[SCAN_WINDOW];
	size_t size = OP_CHUNK_HEADER_SIZE; /* it is nearly always right there */

	for (uint64_t from = *at; from + OP_CHUNK_HEADER_SIZE <= reader->size;) {
		size = OP_MIN(size, reader->size - from);
		if (op_read_at(reader->fd, window, size, from))
			return false;
		for (size_t i = 0; i + OP_CHUNK_HEADER_SIZE <= size; i++, from++) {
			if (op_chunk_decode(window + i, chunk)) {
				*at = from;
				return true;
			}
		}
		size = OP_MIN(size * 2, sizeof(window));
	}
	return false;
}

bool op_calls_read_chunk(struct op_calls_reader *reader, uint64_t offset, struct op_chunk *chunk,
			 struct op_buf *payload)
{
	uint8_t header[OP_CHUNK_HEADER_SIZE];

	if (op_read_at(reader->fd, header, sizeof(header), offset) ||
	    !op_chunk_decode(header, chunk))
		return false;
	uint8_t *stored = op_buf_reserve(&reader->stored, chunk->stored_size + 1);

	payload->failed |= !stored;
	return stored &&
	       !op_read_at(reader->fd, stored, chunk->stored_size, offset + sizeof(header)) &&
	       op_chunk_unpack(chunk, stored, payload, reader->zstd);
}

static int load_definitions(struct op_calls_reader *reader, uint64_t offset, struct op_error *error)
{
	op_auto_buf struct op_buf payload = { 0 };
	struct op_chunk chunk;

	if (op_calls_read_chunk(reader, offset, &chunk, &payload))
		return op_calls_define(reader, op_cursor_over(payload.data, payload.len), error);
	reader->damages++;
	return payload.failed ? op_fail_memory(error) : 0;
}

static int index_calls(struct op_calls_reader *reader, uint64_t offset,
		       const struct op_chunk *chunk, struct op_error *error)
{
	struct op_calls_stream *stream =
		op_calls_stream_of(reader, (uint32_t)chunk->samples, error);
	struct op_calls_place place = { offset, (uint32_t)(chunk->samples >> 32) };

	if (!stream)
		return -1;
	if (!(chunk->flags & OP_CALLS_CHUNK_CONTINUES))
		stream->first_time = OP_MIN(stream->first_time, chunk->first_time);
	return op_vec_push(&stream->chunks, place) ? op_fail_memory(error) : 0;
}

static int index_chunks(struct op_calls_reader *reader, struct op_error *error)
{
	uint64_t at = OP_SEGMENT_HEADER_SIZE, expected = at, skips = 0;
	uint32_t sequence = 0;
	struct op_chunk chunk;

	for (; find_header(reader, &at, &chunk); at = expected) {
		reader->damages += at != expected;
		skips += at == expected && chunk.sequence != sequence;
		sequence = chunk.sequence + 1;
		expected = at + OP_CHUNK_HEADER_SIZE + chunk.stored_size;
		if (expected > reader->size || chunk.flags & OP_CHUNK_RESERVED)
			continue;
		if ((chunk.type == OP_CALLS_CHUNK_DEFINITIONS &&
		     load_definitions(reader, at, error)) ||
		    (chunk.type == OP_CALLS_CHUNK_CALLS && index_calls(reader, at, &chunk, error)))
			return -1;
		reader->has_end |= chunk.type == OP_CALLS_CHUNK_END;
	}
	reader->damages += expected + OP_CHUNK_HEADER_SIZE <= reader->size;
	if (!reader->ring && !reader->snapshot)
		reader->damages += skips;
	return 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct op_calls_place *a = left, *b = right;

	return OP_COMPARE(a->number, b->number) ?: OP_COMPARE(a->offset, b->offset);
}

static int compare_names(const void *left, const void *right)
{
	const struct op_calls_name *a = left, *b = right;

	if (a->tid != b->tid)
		return OP_COMPARE(a->tid, b->tid);
	return OP_COMPARE(a->time, b->time) ?: OP_COMPARE(a->arrival, b->arrival);
}

int op_calls_open(struct op_calls_reader *reader, const char *path, struct op_error *error)
{
	*reader = (struct op_calls_reader){
		.fd = -1, .command = "", .host = "", .machine = "", .filters = ""
	};
	if (open_file(reader, path, error) || check_version(reader, error))
		return -1;
	reader->zstd = ZSTD_createDCtx();
	if (!reader->zstd ||
	    op_vec_push(&reader->symbols, (struct op_calls_symbol){ .name = "<unknown>" }) ||
	    op_vec_push(&reader->processes, (struct op_calls_process){ .program = "<unknown>" }))
		return op_fail_memory(error);
	if (index_chunks(reader, error))
		return -1;
	op_vec_each(stream, &reader->streams) {
		op_vec_sort(&stream->chunks, compare_places);
		reader->damages += !stream->is_defined;
	}
	op_vec_sort(&reader->names, compare_names);
	return 0;
}

void op_calls_close(struct op_calls_reader *reader)
{
	if (!reader->path)
		return;
	op_close(&reader->fd);
	free(reader->path);
	op_vec_each(stream, &reader->streams)
		op_vec_free(&stream->chunks);
	op_vec_free(&reader->streams);
	op_vec_free(&reader->ticks);
	op_vec_free(&reader->images);
	op_vec_free(&reader->symbols);
	op_vec_free(&reader->processes);
	op_vec_free(&reader->names);
	op_map_free(&reader->image_ids);
	op_map_free(&reader->symbol_ids);
	op_map_free(&reader->process_ids);
	op_map_free(&reader->stream_ids);
	op_map_free(&reader->shape_ids);
	op_pool_free(&reader->notes);
	op_pool_free(&reader->texts);
	op_buf_free(&reader->stored);
	ZSTD_freeDCtx(reader->zstd);
	reader->path = NULL;
}
