/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a runtime's list of the code that it made, a perf map or a jitdump, in constant memory. */
#pragma once

#include "libop/base/map.h"

#define OP_MAX_JIT_FILE (UINT64_C(4) << 30)

enum {
	OP_MAX_JIT_NAME = 1024, /* longer ones are cut */
	OP_JIT_WINDOW = 64 << 10,
};

struct op_jit_entry {
	uint64_t address, size;
	uint64_t stamp;	  /* on the file's own clock; 0 in a perf map */
	uint64_t order;	  /* grows through the file */
	const char *name; /* until the next step; empty if the file does not tell */
};

enum op_jit_step {
	OP_JIT_ENTRY,
	OP_JIT_OTHER, /* a record or line that names no code */
	OP_JIT_END,
	OP_JIT_TORN,	/* the file ends within a record or line */
	OP_JIT_DAMAGED, /* the rest cannot be read */
	OP_JIT_TOO_LARGE,
};

/* Zero it, and set the first group of members. It only borrows the descriptor. */
struct op_jit_scan {
	int fd;
	uint64_t size;
	bool dump;
	bool finished; /* the writer has gone, so a map's last line needs no newline */

	bool counts_cycles; /* the stamps are the CPU's time stamp counter */
	uint64_t last_stamp;
	uint64_t effort; /* bytes read so far */

	uint64_t at;
	bool in_long_line;
	bool has_moves;
	struct op_map loads; /* from a function's index to its record, if code moves */
	uint64_t window_at, window_size;
	uint8_t window[OP_JIT_WINDOW];
	char name[OP_MAX_JIT_NAME + 1];
};

/* Reads one record or line. An entry may come twice. Stop at any step from OP_JIT_END on. */
enum op_jit_step op_jit_scan_next(struct op_jit_scan *scan, struct op_jit_entry *entry);
void op_jit_scan_free(struct op_jit_scan *scan);
