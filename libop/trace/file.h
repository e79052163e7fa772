// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a trace.dat of version 6 or 7 says about itself, and where its events lie.
 *
 * libtracecmd does not serve here: it refuses a whole file that lacks its last few bytes.
 */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/trace/names.h"
#include "libop/trace/types.h"

enum {
	OP_TRACE_MAX_PAGE = 1 << 20,
	OP_TRACE_MAX_SECTION = 256 << 20,
	OP_TRACE_MAX_EXTENTS = 65536,
};

enum op_trace_compression {
	OP_TRACE_PLAIN,
	OP_TRACE_ZLIB,
	OP_TRACE_ZSTD,
};

struct op_trace_instance {
	const char *name; /* empty for the top level */
	bool in_ticks;	  /* its clock does not count nanoseconds */
};

/* The pages of one CPU of one instance. */
struct op_trace_extent {
	uint64_t offset, size;
	uint32_t instance, cpu, page_size;
	bool compressed;
};

struct op_trace_file {
	int fd;
	const char *path;
	uint64_t size;
	bool big_endian;
	enum op_trace_compression compression;
	uint32_t long_size, page_size, cpus;
	/* A time is (stamp * multiplier >> shift) + offset; a multiplier of 0 stands for none. */
	uint32_t multiplier, shift;
	uint64_t time_offset;
	/* Events that a full buffer refused. The kernel counts them, but does not mark where. */
	uint64_t unmarked_losses;
	/* Those that were overwritten. A gap has their number only if its page had room for it. */
	uint64_t overwritten;
	OP_VEC(struct op_trace_instance) instances;
	OP_VEC(struct op_trace_extent) extents;
	struct op_trace_types types;
	struct op_trace_names names;
	struct op_buf printk_formats;
	struct op_pool texts;
	unsigned damages;
};

/* Close it after a failure too. It keeps `path`. */
int op_trace_open(struct op_trace_file *file, const char *path, struct op_error *error);
/* The same for an open file, whose descriptor it takes. `path` is only for messages. */
int op_trace_adopt(struct op_trace_file *file, int fd, const char *path, struct op_error *error);
void op_trace_close(struct op_trace_file *file);

/* Counts a damage, and warns of the first few. */
OP_PRINTF(2, 3) void op_trace_damage(struct op_trace_file *file, const char *format, ...);
/* Whether the bytes unpack to exactly `size`. */
bool op_trace_unpack(const struct op_trace_file *file, struct op_cursor packed, void *into,
		     size_t size);

/* A number of 1 to 8 bytes, in the file's byte order. */
static inline uint64_t op_trace_take(const struct op_trace_file *file, struct op_cursor *cursor,
				     size_t size)
{
	uint64_t value = op_cursor_le(cursor, size);

	return file->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}
