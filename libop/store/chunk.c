// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/chunk.h"

#include <endian.h>
#include <zlib.h>

#include "libop/base/cursor.h"

static const uint8_t segment_magic[8] = { 0x89, 'O', 'P', 'R', 'I', 'S', 'M', '\n' };
static const uint8_t chunk_magic[4] = { 0xc7, 'O', 'P', 'c' };

enum {
	QUICK_LEVEL = 1,
	TIGHT_LEVEL = 7
};

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, bytes, size);
}

/* Ends the header that began at `start` with its checksum. */
static void seal(struct op_buf *out, size_t start)
{
	if (!out->failed)
		op_buf_le(out, checksum(out->data + start, out->len - start), 4);
}

/* The fields between a header's magic and its checksum; a failed cursor if either is wrong. */
static struct op_cursor unseal(const uint8_t *bytes, size_t size, const uint8_t *magic,
			       size_t magic_size)
{
	struct op_cursor fields = op_cursor_over(bytes + magic_size, size - magic_size - 4);
	struct op_cursor tail = op_cursor_over(bytes + size - 4, 4);

	if (memcmp(bytes, magic, magic_size) != 0 ||
	    op_cursor_u32(&tail) != checksum(bytes, size - 4))
		op_cursor_fail(&fields);
	return fields;
}

void op_file_header_encode(struct op_buf *out, const void *magic, uint32_t version)
{
	size_t start = out->len;

	op_buf_put(out, magic, sizeof(segment_magic));
	op_buf_le(out, version, 4);
	seal(out, start);
}

uint32_t op_file_header_decode(const uint8_t bytes[OP_SEGMENT_HEADER_SIZE], const void *magic)
{
	struct op_cursor in = unseal(bytes, OP_SEGMENT_HEADER_SIZE, magic, sizeof(segment_magic));

	return op_cursor_u32(&in);
}

void op_segment_header_encode(struct op_buf *out)
{
	op_file_header_encode(out, segment_magic, OP_FORMAT_VERSION);
}

uint32_t op_segment_header_decode(const uint8_t bytes[OP_SEGMENT_HEADER_SIZE])
{
	return op_file_header_decode(bytes, segment_magic);
}

/* Lengthens data that has compressed better than readers allow, with a frame that zstd skips. */
static size_t pad(uint8_t *stored, size_t size, size_t unpacked_size)
{
	if (size * OP_MAX_EXPANSION >= unpacked_size)
		return size;
	size_t filler = unpacked_size / OP_MAX_EXPANSION - size;
	uint32_t header[] = { htole32(ZSTD_MAGIC_SKIPPABLE_START), htole32((uint32_t)filler) };

	memset(mempcpy(stored + size, header, sizeof(header)), 0, filler);
	return size + sizeof(header) + filler;
}

void op_chunk_encode_header(struct op_buf *out, const struct op_chunk *chunk)
{
	size_t start = out->len;

	op_buf_put(out, chunk_magic, sizeof(chunk_magic));
	op_buf_le(out, chunk->type, 2);
	op_buf_le(out, chunk->flags, 2);
	op_buf_le(out, chunk->sequence, 4);
	op_buf_le(out, chunk->stored_size, 4);
	op_buf_le(out, chunk->size, 4);
	op_buf_le(out, chunk->checksum, 4);
	op_buf_le(out, chunk->first_time, 8);
	op_buf_le(out, chunk->last_time, 8);
	op_buf_le(out, chunk->samples, 8);
	seal(out, start);
}

static void encode(struct op_buf *out, struct op_chunk chunk, const struct op_buf *payload,
		   ZSTD_CCtx *zstd, int level)
{
	size_t room = ZSTD_compressBound(payload->len);

	out->failed |= payload->failed;
	uint8_t *header = op_buf_reserve(out, OP_CHUNK_HEADER_SIZE + room);

	if (!header)
		return;
	uint8_t *stored = header + OP_CHUNK_HEADER_SIZE;
	size_t size =
		zstd ? ZSTD_compressCCtx(zstd, stored, room, payload->data, payload->len, level)
		     : payload->len;

	if (!ZSTD_isError(size) && size < payload->len) {
		chunk.flags |= OP_CHUNK_ZSTD;
		size = pad(stored, size, payload->len);
	} else {
		size = payload->len;
		if (size)
			memcpy(stored, payload->data, size);
	}
	chunk.stored_size = (uint32_t)size;
	chunk.size = (uint32_t)payload->len;
	chunk.checksum = checksum(stored, size);
	op_chunk_encode_header(out, &chunk);
	out->len += size;
}

void op_chunk_encode(struct op_buf *out, struct op_chunk chunk, const struct op_buf *payload,
		     ZSTD_CCtx *zstd)
{
	encode(out, chunk, payload, zstd, QUICK_LEVEL);
}

void op_chunk_encode_tightly(struct op_buf *out, struct op_chunk chunk,
			     const struct op_buf *payload, ZSTD_CCtx *zstd)
{
	encode(out, chunk, payload, zstd, TIGHT_LEVEL);
}

bool op_chunk_decode(const uint8_t bytes[OP_CHUNK_HEADER_SIZE], struct op_chunk *chunk)
{
	struct op_cursor in = unseal(bytes, OP_CHUNK_HEADER_SIZE, chunk_magic, sizeof(chunk_magic));

	if (in.failed)
		return false;
	chunk->type = op_cursor_u16(&in);
	chunk->flags = op_cursor_u16(&in);
	chunk->sequence = op_cursor_u32(&in);
	chunk->stored_size = op_cursor_u32(&in);
	chunk->size = op_cursor_u32(&in);
	chunk->checksum = op_cursor_u32(&in);
	chunk->first_time = op_cursor_u64(&in);
	chunk->last_time = op_cursor_u64(&in);
	chunk->samples = op_cursor_u64(&in);
	return chunk->stored_size <= OP_MAX_CHUNK_SIZE && chunk->size <= OP_MAX_CHUNK_SIZE &&
	       chunk->size <= (uint64_t)chunk->stored_size * OP_MAX_EXPANSION;
}

bool op_chunk_unpack(const struct op_chunk *chunk, const uint8_t *stored, struct op_buf *payload,
		     ZSTD_DCtx *zstd)
{
	payload->len = 0;
	if (checksum(stored, chunk->stored_size) != chunk->checksum)
		return false;
	if (!(chunk->flags & OP_CHUNK_ZSTD)) {
		op_buf_put(payload, stored, chunk->stored_size);
		return payload->len == chunk->size;
	}
	uint8_t *place = op_buf_reserve(payload, chunk->size);

	if (!place || ZSTD_decompressDCtx(zstd, place, chunk->size, stored, chunk->stored_size) !=
			      chunk->size)
		return false;
	payload->len = chunk->size;
	return true;
}
