// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers the segments that end early, so that a week of failures is one warning for each cause. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The reason of a segment without an end chunk, and of the one that a roll-up gives it. */
#define OP_CUT_SHORT "it was killed, its disk was full or the file was truncated"

/* A zeroed one is empty. */
struct op_endings {
	struct op_ending {
		char *reason, *first_path;
		size_t segments;
		uint64_t samples;
	} * at;
	size_t len, cap;
};

/* -1 without memory. */
int op_endings_add(struct op_endings *endings, const char *path, const char *reason,
		   uint64_t samples);
/* Warns of them all, and leaves it empty. */
void op_endings_state(struct op_endings *endings);
