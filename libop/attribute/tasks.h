// SPDX-License-Identifier: GPL-2.0-or-later
/* The processes and threads of the profiled machine, as the records so far describe them. */
#pragma once

#include "libop/attribute/space.h"
#include "libop/base/map.h"

/* One run of one program. A fork, an exec and a reused pid each make a new one. */
struct op_task_process {
	unsigned references;
	uint32_t pid;
	uint64_t start_time, generation;
	uint64_t began; /* at its fork or exec; 0 if unknown */
	struct op_space space;
	size_t *mappings;     /* the sum that its own are part of */
	uint64_t serial;      /* of the last change to its space */
	uint64_t tables_used; /* when its unwind tables were last marked as in use */
	bool has_run;	      /* it has been seen in its own code */
	struct op_region *program;
	bool loading;		 /* the next file that it maps is its program */
	bool found;		 /* it was running before its records began */
	bool needs_times;	 /* its samples are named by when they were taken */
	struct op_task *threads; /* those that have not ended */
};

struct op_task {
	unsigned references;
	uint32_t tid;
	char name[OP_COMM_SIZE];
	uint64_t cgroup; /* at its latest sample */
	struct op_task_process *process;
	bool ended;
	struct op_task *next, *previous; /* in its process */
	/* Its ID, which holds for one catalog. */
	uint32_t thread, thread_catalog;
};

/* A zeroed one is empty. */
struct op_tasks {
	struct op_map processes, threads;
	uint64_t serial;      /* it rises with every change to any space */
	size_t mappings;      /* of all processes together */
	bool keeps_strangers; /* a thread that nothing has announced lives until its EXIT record */
	/* The kernel samples a thread for a while after its EXIT record, so it lingers. */
	OP_VEC(struct op_ended_task {
		struct op_task *task;
		uint64_t time;
	}) ended;
};

/* Applies a MAP, FORK, EXEC, NAME, EXIT or FOUND record. -1 without memory. */
int op_tasks_apply(struct op_tasks *tasks, const struct op_record *record);
/* The record's thread; one without mappings is made up if need be. NULL without memory. */
struct op_task *op_tasks_get(struct op_tasks *tasks, const struct op_record *record);
/* Forgets the threads that ended before `time`, and their processes. */
void op_tasks_expire(struct op_tasks *tasks, uint64_t time);
/* Forgets everything. */
void op_tasks_free(struct op_tasks *tasks);

struct op_task *op_task_hold(struct op_task *task);
void op_task_release(struct op_task *task);
