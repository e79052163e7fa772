// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls_writer/writer.h"

#include <stdarg.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

#define LONGEST_SAVING (100 * OP_MILLISECOND)

enum {
	TIME_PER_COMPRESSING = 40,	/* so that takes 2.5% of a CPU at most */
	DEFINITIONS_IN_CHUNK = 1 << 20, /* bytes */
	COPY_SIZE = 1 << 20,
};

struct op_kept_chunk {
	struct op_kept_chunk *next;
	size_t size;
	uint8_t bytes[];
};

static void fail(struct op_calls_writer *writer, int code)
{
	writer->failure = writer->failure ?: code;
}

static void append(struct op_calls_writer *writer, const void *bytes, size_t size)
{
	if (writer->failure)
		return;
	if (op_write_all(writer->fd, bytes, size))
		fail(writer, errno);
	else
		writer->size += size;
}

/* Compressing a call takes as long as recording it, so a flood of them is stored as it is. */
static bool has_time_to_compress(struct op_calls_writer *writer, uint64_t now)
{
	writer->paid_until = OP_MAX(writer->paid_until, now - OP_MIN(now, LONGEST_SAVING));
	return writer->paid_until <= now;
}

/* Leaves it in writer->chunk. */
static bool encode(struct op_calls_writer *writer, struct op_chunk chunk,
		   const struct op_buf *payload)
{
	uint64_t began = op_now();
	bool is_calls = chunk.type == OP_CALLS_CHUNK_CALLS;
	bool compresses = !is_calls || has_time_to_compress(writer, began);

	writer->zstd = writer->zstd ?: ZSTD_createCCtx();
	writer->chunk.len = 0;
	chunk.sequence = writer->sequence++;
	if (!writer->failure)
		op_chunk_encode(&writer->chunk, chunk, payload, compresses ? writer->zstd : NULL);
	if (is_calls && compresses)
		writer->paid_until += TIME_PER_COMPRESSING * (op_now() - began);
	if (writer->chunk.failed)
		fail(writer, ENOMEM);
	return !writer->failure;
}

void op_calls_begin(struct op_calls_writer *writer)
{
	op_file_header_encode(&writer->chunk, OP_CALLS_MAGIC, OP_CALLS_VERSION);
	if (writer->chunk.failed)
		fail(writer, ENOMEM);
	append(writer, writer->chunk.data, writer->chunk.len);
}

void op_calls_flush(struct op_calls_writer *writer)
{
	const struct op_chunk chunk = { .type = OP_CALLS_CHUNK_DEFINITIONS };

	if (writer->definitions.failed)
		fail(writer, ENOMEM);
	if (writer->definitions.len && encode(writer, chunk, &writer->definitions))
		append(writer, writer->chunk.data, writer->chunk.len);
	writer->definitions.len = 0;
}

void op_calls_put_definition(struct op_calls_writer *writer, enum op_calls_definition kind,
			     const uint64_t *numbers, size_t count, const void *tail,
			     size_t tail_size)
{
	writer->body.len = 0;
	for (size_t i = 0; i < count; i++)
		op_buf_varint(&writer->body, numbers[i]);
	writer->definitions.failed |= writer->body.failed;
	op_buf_varint(&writer->definitions, kind);
	op_buf_varint(&writer->definitions, writer->body.len + tail_size);
	op_buf_put(&writer->definitions, writer->body.data, writer->body.len);
	op_buf_put(&writer->definitions, tail, tail_size);
	if (writer->definitions.len >= DEFINITIONS_IN_CHUNK)
		op_calls_flush(writer);
}

static OP_PRINTF(4, 0) void define_text(struct op_calls_writer *writer,
					enum op_calls_definition kind, const char *key,
					const char *format, va_list arguments)
{
	char text[8192];
	size_t start = key ? (size_t)snprintf(text, sizeof(text), "%s", key) + 1 : 0;

	vsnprintf(text + start, sizeof(text) - start, format, arguments);
	op_calls_put_definition(writer, kind, NULL, 0, text, start + strlen(text + start) + 1);
}

void op_calls_fact(struct op_calls_writer *writer, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	define_text(writer, OP_DEFINE_FACT, key, format, arguments);
	va_end(arguments);
}

void op_calls_note(struct op_calls_writer *writer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	define_text(writer, OP_DEFINE_NOTE, NULL, format, arguments);
	va_end(arguments);
}

static void drop_oldest(struct op_calls_writer *writer)
{
	struct op_kept_chunk *oldest = writer->oldest;

	writer->oldest = oldest->next;
	writer->kept_size -= oldest->size;
	free(oldest);
}

static void keep(struct op_calls_writer *writer)
{
	struct op_kept_chunk *kept = malloc(sizeof(*kept) + writer->chunk.len);

	if (!kept) {
		fail(writer, ENOMEM);
		return;
	}
	*kept = (struct op_kept_chunk){ .size = writer->chunk.len };
	memcpy(kept->bytes, writer->chunk.data, kept->size);
	while (writer->oldest && writer->kept_size + kept->size > writer->ring)
		drop_oldest(writer);
	*(writer->oldest ? &writer->newest->next : &writer->oldest) = kept;
	writer->newest = kept;
	writer->kept_size += kept->size;
}

void op_calls_write(struct op_calls_writer *writer, const struct op_calls_piece *piece)
{
	const struct op_buf payload = { .data = (uint8_t *)piece->records, .len = piece->size };
	const struct op_chunk chunk = { .type = OP_CALLS_CHUNK_CALLS,
					.flags = piece->continues ? OP_CALLS_CHUNK_CONTINUES : 0,
					.first_time = piece->first_time,
					.samples = (uint64_t)piece->number << 32 | piece->stream };

	op_calls_flush(writer);
	if (!encode(writer, chunk, &payload))
		return;
	if (writer->ring)
		keep(writer);
	else
		append(writer, writer->chunk.data, writer->chunk.len);
}

static void append_kept(struct op_calls_writer *to, const struct op_calls_writer *from)
{
	for (const struct op_kept_chunk *kept = from->oldest; kept; kept = kept->next)
		append(to, kept->bytes, kept->size);
}

void op_calls_begin_copy(struct op_calls_writer *copy, struct op_calls_writer *writer)
{
	op_auto_free uint8_t *bytes = malloc(COPY_SIZE);

	op_calls_flush(writer);
	copy->sequence = writer->sequence;
	copy->failure = bytes ? writer->failure : ENOMEM;
	while (copy->size < writer->size && !copy->failure) {
		size_t size = OP_MIN(writer->size - copy->size, COPY_SIZE);

		if (op_read_at(writer->fd, bytes, size, copy->size))
			fail(copy, errno);
		append(copy, bytes, size);
	}
	append_kept(copy, writer);
}

int op_calls_end(struct op_calls_writer *writer)
{
	op_calls_flush(writer);
	append_kept(writer, writer);
	if (encode(writer, (struct op_chunk){ .type = OP_CALLS_CHUNK_END }, &writer->definitions))
		append(writer, writer->chunk.data, writer->chunk.len);
	return writer->failure;
}

void op_calls_writer_free(struct op_calls_writer *writer)
{
	while (writer->oldest)
		drop_oldest(writer);
	ZSTD_freeCCtx(writer->zstd);
	op_buf_free(&writer->definitions);
	op_buf_free(&writer->body);
	op_buf_free(&writer->chunk);
}
