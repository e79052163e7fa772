// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Applies --keep and --max-size in a process of its own, at low priority, so that neither its time
 * nor its memory is the sampling loop's. That process never outlives the daemon.
 */
#pragma once

#include "libop/keep/limits.h"
#include "libop/store/session.h"

/* A zeroed one is stopped. */
struct op_retainer {
	const struct op_session_dir *dir; /* NULL while it is stopped */
	struct op_limits limits;
	pid_t pid;	    /* 0 if there is no process */
	int leash;	    /* with a process: a pipe whose closing kills it */
	uint64_t next_look; /* of op_retainer_watch() */
};

/* Does nothing without a limit. `dir` must be locked. A failure is a warning, and is retried. */
void op_retainer_start(struct op_retainer *retainer, const struct op_session_dir *dir,
		       struct op_limits limits);
/* Applies the limits once in the caller's process, while none is started. */
void op_retainer_make_room(const struct op_session_dir *dir, struct op_limits limits);
/* Replaces a process that has died. It costs nothing to call this often. */
void op_retainer_watch(struct op_retainer *retainer);
/* Returns once no file can change any more. Call it before a reset or a save. */
void op_retainer_stop(struct op_retainer *retainer);

/* The process is the daemon's own program under another name. main() must ask this first. */
bool op_retainer_is_asked_for(int argc, char **argv);
/* Returns only after a failure. */
int op_retainer_run(char **argv, struct op_error *error);
