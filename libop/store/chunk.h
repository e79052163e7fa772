// SPDX-License-Identifier: GPL-2.0-or-later
/* The framing of a segment: its header, and checksummed, compressed chunks (doc/format.md). */
#pragma once

#include <stdint.h>
#include <zstd.h>

#include "libop/base/buf.h"

#define OP_SEGMENT_SUFFIX ".oprism"

enum {
	OP_FORMAT_VERSION = 1,
	OP_SEGMENT_HEADER_SIZE = 16,
	OP_CHUNK_HEADER_SIZE = 52,
	OP_MAX_CHUNK_SIZE = 16 << 20, /* of a payload, stored or unpacked */
	OP_MAX_EXPANSION = 32,	      /* unpacked size over stored size; bounds a reader's work */
	OP_MAX_DEFINITIONS = 1 << 24, /* of one kind in one segment */
};

enum op_chunk_type {
	OP_CHUNK_DEFINITIONS = 1,
	OP_CHUNK_SAMPLES = 2,
	OP_CHUNK_LOSSES = 3,
	OP_CHUNK_END = 4,
	OP_CHUNK_CODE_PLACES = 5, /* the index of generated code */
	OP_CHUNK_CODE_NAMES = 6,
};

enum op_chunk_flag {
	OP_CHUNK_ZSTD = 1,
	OP_CHUNK_BINNED = 2,	  /* the rows have no time of their own */
	OP_CHUNK_RESERVED = 0xfc, /* a reader must skip a chunk that has one of these */
};

/* Why a segment ends. */
enum op_segment_end {
	OP_END_FINISHED = 1,
	OP_END_CONTINUED = 2, /* in another segment */
	OP_END_FAILED = 3,    /* the recorder could not go on; the reason follows */
};

struct op_chunk {
	uint16_t type, flags;
	uint32_t sequence;
	uint32_t stored_size, size;
	uint32_t checksum;
	uint64_t first_time, last_time;
	uint64_t samples;
};

/* False for the types that hold neither samples nor losses. */
static inline bool op_chunk_has_times(const struct op_chunk *chunk)
{
	return chunk->type != OP_CHUNK_DEFINITIONS && chunk->type != OP_CHUNK_END &&
	       chunk->type != OP_CHUNK_CODE_PLACES && chunk->type != OP_CHUNK_CODE_NAMES;
}

/* True for the types that reports read in every segment, and that are therefore not compressed. */
static inline bool op_chunk_stays_plain(const struct op_chunk *chunk)
{
	return chunk->type == OP_CHUNK_END || chunk->type == OP_CHUNK_CODE_PLACES;
}

void op_segment_header_encode(struct op_buf *out);
/* The format version in a segment's first bytes, or 0 if they are no intact header. */
uint32_t op_segment_header_decode(const uint8_t bytes[OP_SEGMENT_HEADER_SIZE]);
/* The same for another kind of file that is made of chunks, with its own 8 magic bytes. */
void op_file_header_encode(struct op_buf *out, const void *magic, uint32_t version);
uint32_t op_file_header_decode(const uint8_t bytes[OP_SEGMENT_HEADER_SIZE], const void *magic);

/*
 * Appends a whole chunk. The sizes, the checksum and the compression flag are worked out here.
 * Without `zstd` it is not compressed.
 */
void op_chunk_encode(struct op_buf *out, struct op_chunk chunk, const struct op_buf *payload,
		     ZSTD_CCtx *zstd);
/* The same, for a writer that has time. */
void op_chunk_encode_tightly(struct op_buf *out, struct op_chunk chunk,
			     const struct op_buf *payload, ZSTD_CCtx *zstd);
/* Appends only a header, with every field as it is given. */
void op_chunk_encode_header(struct op_buf *out, const struct op_chunk *chunk);
/* False unless the bytes are an intact chunk header within the limits. */
bool op_chunk_decode(const uint8_t bytes[OP_CHUNK_HEADER_SIZE], struct op_chunk *chunk);
/* Replaces `payload` with the unpacked one. False if it is damaged, or if payload->failed. */
bool op_chunk_unpack(const struct op_chunk *chunk, const uint8_t *stored, struct op_buf *payload,
		     ZSTD_DCtx *zstd);
