/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds the current session and its binaries within limits (doc/continuous.md). It can be killed at
 * any moment, and must be before that session is reset or saved.
 */
#pragma once

#include "libop/base/clock.h"
#include "libop/keep/ages.h"
#include "libop/keep/limits.h"
#include "libop/store/session.h"

/* Zero it, and set the first three members. */
struct op_retention {
	const struct op_session_dir *dir;
	struct op_limits limits;
	uint64_t patience; /* after so long, a pass leaves further roll-ups to the next */

	/* What the last pass did, and left. */
	size_t rolled_up, deleted, dropped_copies;
	uint64_t size;
	bool unfinished;

	struct op_inventory inventory;
	struct op_map uses; /* from op_copy_key() to the time of use that the last pass saw */
};

/*
 * A copy is deleted only if it has been unused since the pass before, so passes must be further
 * apart than the recorder's flushes. A failure does not keep the rest of the pass from being done.
 */
int op_retention_pass(struct op_retention *retention, const struct op_present *now,
		      struct op_error *error);
void op_retention_free(struct op_retention *retention);
