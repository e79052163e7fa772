// SPDX-License-Identifier: GPL-2.0-or-later
/* A time in which the daemon should record and cannot: when to try again, and what to tell. */
#pragma once

#include <stdint.h>

#include "libop/base/error.h"
#include "libop/store/session.h"

/* A zeroed one has not begun. */
struct op_outage {
	struct op_error cause; /* its code is 0 while there is no outage */
	uint64_t began;	       /* by the wall clock */
	uint64_t lost;	       /* samples that no segment has counted */
	bool retries;
	uint64_t next_try, delay;
	uint64_t last_change; /* see op_outage_is_quiet() */
};

/* A second failure before the end only prolongs the first. */
void op_outage_begin(struct op_outage *outage, const struct op_error *cause, uint64_t lost);
/*
 * Whether the directory is as it was at the last call. Nothing is created in one that is being
 * deleted, since that would make `rm -rf` fail.
 */
bool op_outage_is_quiet(struct op_outage *outage, const struct op_session_dir *dir);
bool op_outage_lacks_room(const struct op_session_dir *dir);
/* Whether to try to record now. Ask once a second: the wait doubles after each try. */
bool op_outage_is_due(struct op_outage *outage, const struct op_session_dir *dir);
/* For a client of the daemon. Returns -1. */
int op_outage_explain(const struct op_outage *outage, struct op_error *error);
/* For reports, as if it ended now. */
void op_outage_describe(const struct op_outage *outage, char *text, size_t size);
void op_outage_end(struct op_outage *outage);
