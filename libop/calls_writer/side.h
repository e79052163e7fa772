// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes what the kernel tells of tasks as streams of one level. Give it each task's in order. */
#pragma once

#include "libop/base/map.h"
#include "libop/calls_writer/writer.h"

/* Zero it, and set the first three members. */
struct op_calls_side {
	struct op_calls_writer *writer;
	enum op_calls_level level;
	uint32_t *last_stream; /* a counter that other processes share */
	struct op_map tasks;
};

void op_side_call(struct op_calls_side *side, uint32_t tid, uint64_t time, uint32_t symbol);
/* Does nothing if the task has no open call. */
void op_side_return(struct op_calls_side *side, uint32_t tid, uint64_t time);
/* The ends of the task's open calls are unknown, since `count` records have been lost. */
void op_side_lose(struct op_calls_side *side, uint32_t tid, uint64_t count);
void op_side_lose_all(struct op_calls_side *side, uint64_t count);
void op_side_end_task(struct op_calls_side *side, uint32_t tid);
void op_side_flush(struct op_calls_side *side);
void op_side_free(struct op_calls_side *side);
