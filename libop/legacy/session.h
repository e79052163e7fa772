// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the sample files that OProfile wrote into a session, as if they were segments. Their
 * samples have no times and no stacks, and their images are known by modification time.
 */
#pragma once

#include "libop/store/reader.h"

/* The `tool` of their recordings. */
#define OP_LEGACY_TOOL "OProfile"

/* Each may be NULL, and gets the reader's context. */
struct op_legacy_hooks {
	/*
	 * An arc comes as a sample in the callee whose stack is the caller alone. It is no sample:
	 * OProfile counted each pair of frames of each stack.
	 */
	op_sample_fn *visit_arc;
	/* Comes before the samples or arcs of each file, with its path below the session. */
	void (*enter)(void *context, const char *file);
};

/* A file that cannot be used is skipped, with a warning. */
int op_legacy_read_session(struct op_reader *reader, const struct op_legacy_hooks *hooks,
			   const char *path, struct op_error *error);
