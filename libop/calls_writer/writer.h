// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes a trace of calls. The first failure is kept, and makes all later writes do nothing. */
#pragma once

#include <sys/types.h>

#include "libop/calls/format.h"
#include "libop/store/chunk.h"

struct op_calls_piece {
	uint32_t stream, number;
	uint64_t first_time;
	bool continues;
	const uint8_t *records;
	size_t size;
};

/* Zero it, and set `fd` to an empty file, which stays the caller's. */
struct op_calls_writer {
	int fd;
	uint64_t ring; /* unless 0, only so many bytes of the latest calls are kept, in memory */
	int failure;   /* an errno value */
	uint64_t size;

	uint32_t sequence;
	ZSTD_CCtx *zstd;
	uint64_t
		paid_until; /* the time that has been spent on compressing is made up for by then */
	struct op_buf definitions, body, chunk;
	struct op_kept_chunk *oldest, *newest;
	uint64_t kept_size;
};

void op_calls_begin(struct op_calls_writer *writer);
/* Begins `copy` with all that `writer` has so far. */
void op_calls_begin_copy(struct op_calls_writer *copy, struct op_calls_writer *writer);

/* The body is the numbers, and then the tail. */
void op_calls_put_definition(struct op_calls_writer *writer, enum op_calls_definition kind,
			     const uint64_t *numbers, size_t count, const void *tail,
			     size_t tail_size);
#define op_calls_define_numbers(writer, kind, tail, tail_size, ...)                                \
	op_calls_put_definition(writer, kind, (const uint64_t[]){ __VA_ARGS__ },                   \
				OP_COUNT(((const uint64_t[]){ __VA_ARGS__ })), tail, tail_size)
OP_PRINTF(3, 4)
void op_calls_fact(struct op_calls_writer *writer, const char *key, const char *format, ...);
OP_PRINTF(2, 3) void op_calls_note(struct op_calls_writer *writer, const char *format, ...);

void op_calls_write(struct op_calls_writer *writer, const struct op_calls_piece *piece);
/* Writes the definitions that have gathered. */
void op_calls_flush(struct op_calls_writer *writer);
/* Returns `failure`. */
int op_calls_end(struct op_calls_writer *writer);
void op_calls_writer_free(struct op_calls_writer *writer);

/*
 * Makes the directory, and in it an empty, locked file. A trace that was there moves to DIR.old;
 * any other file of that name is refused. Returns the descriptor, or -1.
 */
int op_calls_create(const char *dir, mode_t mode, struct op_error *error);
