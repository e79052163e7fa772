/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shares numbered jobs among the CPUs that this process may use. */
#pragma once

#include <stddef.h>

enum {
	OP_MAX_WORKERS = 8
};

/* `worker` is below OP_MAX_WORKERS, and no two jobs that run at once have the same. */
typedef int op_job_fn(void *context, size_t job, unsigned worker);

/*
 * Starts the jobs in order and waits for them all. The caller works too, so the work gets done
 * even where no thread can start. After a job has failed no more begin, and the result is -1.
 */
int op_parallel(size_t jobs, op_job_fn *run, void *context);
