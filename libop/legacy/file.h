// SPDX-License-Identifier: GPL-2.0-or-later
/* One of OProfile's sample files: a header, and a hash table from offsets to counts. */
#pragma once

#include "libop/base/cursor.h"

enum {
	OP_LEGACY_MAX_NODES = 1 << 24,
	OP_LEGACY_MAX_SIZE = 120 + 20 * OP_LEGACY_MAX_NODES,
	OP_LEGACY_VERSION_1_0 = 0x13, /* which renumbered the CPU types */
};

struct op_legacy_file {
	uint32_t version, cpu_type;
	bool in_kernel, callee_in_kernel;
	uint64_t cpu_khz; /* 0 if unknown */
	uint64_t mtime;	  /* of the image, in seconds; 0 if unknown */
	struct op_cursor nodes;
};

/* Returns NULL, or what is wrong with the file. The nodes stay in `bytes`. */
const char *op_legacy_file_parse(struct op_legacy_file *file, struct op_cursor bytes);
/* False after the last node. A key may come more than once. */
bool op_legacy_file_next(struct op_legacy_file *file, uint64_t *key, uint64_t *count);
