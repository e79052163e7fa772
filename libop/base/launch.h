// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Starts the command that is to be profiled, in two steps, so that sampling can begin in between.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "libop/base/error.h"

/* What the recorder changes for itself and the command must not inherit. */
struct op_launch_state {
	sigset_t signal_mask;
	struct sigaction on_child;
	struct rlimit files;
};

struct op_launch {
	pid_t pid;
	int channel;
};

/*
 * Readies this process to watch a command, and notes in `state` how it was. Adds SIGINT, SIGTERM,
 * SIGCHLD and, except under nohup, SIGHUP to `handled`, and blocks that set. SIGXFSZ and SIGPIPE
 * are blocked too, so that a failed write is an error. Raises the limit on open files.
 */
void op_launch_take_over(struct op_launch_state *state, sigset_t *handled);
/* Fails as exec would, with ENOENT or EACCES, if the command cannot be run. */
int op_launch_check(const char *command, struct op_error *error);
/* Forks a child that waits. `argv` ends with NULL. */
int op_launch_prepare(struct op_launch *launch, char **argv, const struct op_launch_state *state,
		      struct op_error *error);
/* Lets the child call exec, and returns once it has. On failure the child has been reaped. */
int op_launch_release(struct op_launch *launch, const char *command, struct op_error *error);
/* Ends and reaps a child that was not released. */
void op_launch_cancel(struct op_launch *launch);
