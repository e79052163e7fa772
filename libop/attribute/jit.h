/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stores the names of the generated code that was sampled. Runtimes write them late, some only at
 * their exit, so samples stay in anonymous memory and reports join the two. This part remembers the
 * addresses that were hit, and reads each runtime's files again and again, a little at a time.
 */
#pragma once

#include "libop/attribute/tasks.h"

/* The ID of a task's process in the current catalog; 0 without memory. */
typedef uint32_t op_define_process_fn(void *context, struct op_task *task);

struct op_jit;

/* NULL without memory. Below, -1 means the same. */
struct op_jit *op_jit_create(op_define_process_fn *define_process, void *context);
/* Directs names to a new catalog, whose times are monotonic ones plus `clock_offset`. */
void op_jit_attach(struct op_jit *jit, struct op_catalog *catalog, uint64_t clock_offset);

/* Takes over the descriptor of a jitdump that the task has mapped. */
int op_jit_add_dump(struct op_jit *jit, struct op_task *task, int fd);
/* Notes a sample or a frame in anonymous memory. */
int op_jit_hit(struct op_jit *jit, struct op_task *task, uint64_t address, uint64_t time);
/* Says that no more will be heard of the present tasks. */
void op_jit_end_all(struct op_jit *jit);

/* Does a few milliseconds of what is due. */
int op_jit_step(struct op_jit *jit);
/* Stores all names that the files hold by now, unless that takes more than a few seconds. */
int op_jit_settle(struct op_jit *jit);
void op_jit_free(struct op_jit *jit);
