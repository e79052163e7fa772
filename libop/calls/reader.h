// SPDX-License-Identifier: GPL-2.0-or-later
/* An open call trace: its definitions, and where its chunks are. All of it is untrusted. */
#pragma once

#include "libop/base/cursor.h"
#include "libop/base/map.h"
#include "libop/base/pool.h"
#include "libop/base/text.h"
#include "libop/calls/format.h"
#include "libop/calls/ticks.h"
#include "libop/store/chunk.h"

enum {
	OP_CALLS_MAX_DEFINED = 1 << 20, /* of each kind but symbols, names and clocks */
	OP_CALLS_MAX_NOTES = 1000,
	OP_CALLS_MAX_TEXT = 16 << 10, /* longer names, paths and facts are cut */
};

struct op_called;

struct op_calls_image {
	const char *path, *identity;
	uint64_t coverage;
};

struct op_calls_symbol {
	const char *name;
	uint32_t image, shape, flags; /* the first two are IDs */
	const char *shown;	      /* from op_called_name() */
	/* From op_called_resolve(). */
	bool is_only, is_never;
	struct op_called *function;
};

struct op_calls_process {
	const char *program;
	uint32_t pid, origin, how, status;
	uint32_t parent;  /* an index, which is smaller than its own; or 0 */
	uint32_t session; /* the index of the process whose exec it stems from */
	uint64_t start, end;
};

struct op_calls_place {
	uint64_t offset;
	uint32_t number;
};

struct op_calls_stream {
	uint32_t process; /* an index */
	uint32_t tid, level;
	bool is_defined;
	uint64_t first_time;
	OP_VEC(struct op_calls_place) chunks; /* by number */
};

struct op_calls_name {
	uint32_t tid, arrival;
	uint64_t time;
	const char *name;
};

/* The first symbol and the first process stand for those that have no definition. */
struct op_calls_reader {
	int fd;
	char *path;
	uint64_t size;

	const char *command, *host, *machine, *filters; /* never NULL */
	uint64_t started, min_time, ring, snapshot;
	uint64_t losses[OP_LOST_CAUSES];
	struct op_pool notes;
	struct op_ticks ticks;
	OP_VEC(struct op_calls_image) images;
	OP_VEC(struct op_calls_symbol) symbols;
	OP_VEC(struct op_calls_process) processes;
	OP_VEC(struct op_calls_stream) streams;
	OP_VEC(struct op_calls_name) names; /* by TID and time */
	/* From IDs to indexes; for a shape, to its ID in `texts`. */
	struct op_map image_ids, symbol_ids, process_ids, stream_ids, shape_ids;
	struct op_pool texts;

	bool has_end;
	uint64_t damages; /* grows as chunks are read */
	struct op_buf stored;
	ZSTD_DCtx *zstd;
};

/* `path` is the trace or its directory. The reader must be closed even after a failure. */
int op_calls_open(struct op_calls_reader *reader, const char *path, struct op_error *error);
void op_calls_close(struct op_calls_reader *reader);

/* False if the chunk is damaged, or if payload->failed. */
bool op_calls_read_chunk(struct op_calls_reader *reader, uint64_t offset, struct op_chunk *chunk,
			 struct op_buf *payload);

/* For reader.c. These two give -1 and NULL with the error set. */
int op_calls_define(struct op_calls_reader *reader, struct op_cursor payload,
		    struct op_error *error);
struct op_calls_stream *op_calls_stream_of(struct op_calls_reader *reader, uint64_t id,
					   struct op_error *error);

struct op_calls_symbol *op_calls_symbol_of(const struct op_calls_reader *reader, uint64_t id);
/* The last part of the path of its image. */
const char *op_calls_module_of(const struct op_calls_reader *reader,
			       const struct op_calls_symbol *symbol);
const char *op_calls_task_name(const struct op_calls_reader *reader, uint32_t process, uint32_t tid,
			       uint64_t time);
