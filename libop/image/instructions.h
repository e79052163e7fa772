// SPDX-License-Identifier: GPL-2.0-or-later
/* Helpers that recognize the few instructions of which stubs are made. */
#pragma once

#include <elf.h>

#include "libop/base/cursor.h"

/* Steps over these bytes if they come next. */
static inline bool op_skip_bytes(struct op_cursor *in, const char *bytes)
{
	size_t size = strlen(bytes);

	return in->left >= size && memcmp(in->at, bytes, size) == 0 && op_cursor_take(in, size);
}

/* Steps over any endbr64, endbr32 or "bti c", and returns its size. */
static inline size_t op_skip_landing_pad(struct op_cursor *in, unsigned machine)
{
	const char *pad = machine == EM_AARCH64 ? "\x5f\x24\x03\xd5"
			  : machine == EM_386	? "\xf3\x0f\x1e\xfb"
						: "\xf3\x0f\x1e\xfa";

	return op_skip_bytes(in, pad) ? strlen(pad) : 0;
}
