// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Most short processes are never sampled. So the records of a new process are only logged, until
 * something needs it, or it has lived for a while; and then they are applied.
 */
#pragma once

#include "libop/attribute/tasks.h"
#include "libop/base/buf.h"

/* A zeroed one is empty. Positions and numbers count from the first that there ever was. */
struct op_dormants {
	struct op_buf log;
	uint64_t log_start;
	OP_VEC(struct op_dormant) all; /* in the order of their forks */
	uint64_t first_number;
	struct op_map by_pid;	/* their numbers */
	OP_VEC(uint32_t) heirs; /* those whose mappings are still their parents' */
};

/*
 * To be shown every record before `tasks` is. 1 if it has kept the record. Otherwise `tasks` is up
 * to date for it, or the result is -1 for lack of memory.
 */
int op_dormants_take(struct op_dormants *dormants, struct op_tasks *tasks,
		     const struct op_record *record);
/* To precede op_tasks_expire(), with its `time`. -1 without memory. */
int op_dormants_expire(struct op_dormants *dormants, struct op_tasks *tasks, uint64_t time);
/* Forgets everything. */
void op_dormants_free(struct op_dormants *dormants);
