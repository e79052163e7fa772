/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process that makes code, as seen from outside: where its perf map is, and what its clock says.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct op_jit_runtime {
	uint32_t inner_pid; /* in its own namespace */
	uid_t owner;
	int tmp;	    /* its /tmp, which outlasts a container; -1 if that is ours */
	uint64_t began;	    /* by our monotonic clock */
	int64_t clock_lead; /* of its monotonic clock over ours */

	bool examined;			   /* it was still there */
	uint64_t first_cycles, first_time; /* one moment on both clocks */
	double cycle_time;		   /* 0 until it is needed */
};

/* `began` is the time of the fork or exec, or 0. A process that has gone is taken to be like us. */
void op_jit_runtime_open(struct op_jit_runtime *runtime, uint32_t pid, uint64_t began);
void op_jit_runtime_close(struct op_jit_runtime *runtime);

/* Opens its /tmp/perf-PID.map, or returns -1 and, unless there is no such file, says why. */
int op_jit_open_map(const struct op_jit_runtime *runtime, const char **refusal);
/* Whether a mapped file's name is that of a jitdump. */
bool op_jit_is_dump(const char *path);

/* Our monotonic time for a stamp in its jitdump; 0 if no known clock fits. */
uint64_t op_jit_time(struct op_jit_runtime *runtime, uint64_t stamp, bool counts_cycles);
