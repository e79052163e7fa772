// SPDX-License-Identifier: GPL-2.0-or-later
/* The traced program, its descendants, and the signals that reach the recorder. */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/launch.h"

struct record_command {
	char **words;
	struct op_launch child; /* its pid is 0 once it has ended */
	int signals;		/* a signalfd */
	sigset_t former_mask;
	bool is_released, is_over, all_have_ended;
	int wait_status;
	struct op_buf strangers; /* the children that we had at our start, as /proc lists them */
};

typedef void record_ending_fn(void *context, pid_t pid, int wait_status);

/* Says why the program cannot be traced, if it can tell. Otherwise it sets the environment. */
int record_command_check(const char *program, struct op_error *error);
/* Forks the program, and holds it back. `recorder` is the value of OPC_VARIABLE. */
int record_command_prepare(struct record_command *command, char **words, const char *recorder,
			   struct op_error *error);
int record_command_release(struct record_command *command, struct op_error *error);
/* Passes signals on and reaps children. It is over once none is left, or the user gives them up. */
void record_command_attend(struct record_command *command, record_ending_fn *ended, void *context);
/* Returns the exit status that stands for the program's. */
int record_command_finish(struct record_command *command);
