// SPDX-License-Identifier: GPL-2.0-or-later
/* The command that runs during a trace, and the signals that end one. */
#pragma once

#include "libop/base/launch.h"
#include "utils/trace/record_options.h"

struct record_command {
	const char *name;	/* NULL if there is no command */
	struct op_launch child; /* its pid is 0 once it has ended */
	bool released, interrupted;
	int wait_status;
	sigset_t handled;
};

/*
 * From now on no signal but SIGKILL cuts our work on tracefs short. Forks the command, if there is
 * one, and holds it back. Under -F it becomes one of the plan's tasks.
 */
int record_command_prepare(struct record_command *command, struct record_options *options,
			   struct op_error *error);
/* Fails if the user has interrupted us by now. */
int record_command_release(struct record_command *command, struct op_error *error);
/* Waits for at most that long. True once the command has ended or the user has interrupted us. */
bool record_command_wait(struct record_command *command, uint64_t nanoseconds);
/* Waits for the command, unless the user interrupts us once more. Returns an exit status. */
int record_command_finish(struct record_command *command);
