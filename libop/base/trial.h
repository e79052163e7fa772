// SPDX-License-Identifier: GPL-2.0-or-later
/* A filter may kill whoever makes a system call, so a trial has a process that leaves no core. */
#pragma once

/* The outcome of a trial is 0, an errno value, or one of these. */
enum {
	OP_FILTERED = -1, /* the system call did not reach the kernel's own checks */
	OP_UNTRIED = -2,
};

typedef int op_trial_fn(void *context, int argument);

int op_attempt(op_trial_fn *trial, void *context, int argument);
