// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes one answer in a process of its own. So the server's memory stays flat, and a recording or a
 * binary that is too much costs one request.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "libop/base/error.h"

enum {
	PP_WORKER_SECONDS = 120,
	PP_WORKER_MEMORY_MB = 2048,
	PP_MAX_ANSWER_MB = 128,
};

typedef int pp_work_fn(void *context, FILE *out, struct op_error *error);

struct pp_worker {
	pid_t pid;  /* 0 unless it is running */
	int output; /* a file in memory, or -1 */
};

int pp_worker_start(struct pp_worker *worker, pp_work_fn *work, void *context,
		    struct op_error *error);
/* Returns 0 while it runs, 1 once the output is whole, or -1 with the work's error. */
int pp_worker_poll(struct pp_worker *worker, struct op_error *error);
/* Ends it if need be, and closes the output. */
void pp_worker_free(struct pp_worker *worker);
