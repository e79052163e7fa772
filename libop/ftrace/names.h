// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The names of tasks, by ID. Events carry only the ID. A later name replaces an earlier one.
 * A name that cannot be had is left out, and readers then show none.
 */
#pragma once

#include <sys/types.h>

#include "libop/base/buf.h"
#include "libop/base/map.h"

void op_task_names_put(struct op_map *names, pid_t task, const char *name);
/* Adds the tasks that live now. */
void op_task_names_add_living(struct op_map *names);
/* Adds the tasks that the kernel has lately seen in traces. */
void op_task_names_add_traced(struct op_map *names);
/* Whether the kernel keeps so few of those that they must be collected during a recording. */
bool op_task_names_are_fleeting(void);
/* Appends a line "ID NAME" for each. */
void op_task_names_print(const struct op_map *names, struct op_buf *text);
void op_task_names_free(struct op_map *names);
