// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Rewrites one of OProfile's sample files in the layout of x86-64 and arm64. The session's `abi`
 * file gives the sizes, offsets and byte order of the machine that wrote it.
 */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/cursor.h"

enum {
	OP_MAX_ABI_FILE = 64 << 10,
	OP_MAX_SAMPLE_FILE = 1 << 30,
	OP_ABI_KEYS = 24,
};

struct op_abi {
	uint64_t values[OP_ABI_KEYS];
};

struct op_abi_result {
	struct op_buf file;
	bool was_native;
	uint32_t version;
	uint64_t nodes, samples;
};

/* The messages of these two are to follow the name of the file. */
int op_abi_parse(struct op_abi *abi, struct op_cursor text, struct op_error *error);
/* Fills a zeroed result, whose file the caller frees. */
int op_abi_convert(const struct op_abi *abi, struct op_cursor file, struct op_abi_result *result,
		   struct op_error *error);
