// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The memory that traced threads write into, and the moving of their records to the trace. Those
 * threads can write anything there, so each header is copied before it is checked.
 */
#pragma once

#include "utils/calls/record_images.h"

/* Zero it, and set the first two members. */
struct record_arena {
	struct op_calls_writer *writer;
	const struct record_images *images;
	struct opc_arena *shared;
	int fd;
	struct opc_settings settings;

	struct op_map streams;
	struct op_map processes; /* from a PID to the ID of its latest process */
	OP_VEC(uint8_t) defined; /* a bit for each process */
	OP_VEC(struct record_block) blocks;
	uint64_t stated_losses[OP_LOST_CAUSES];
	uint32_t stated_troubles;
};

int record_arena_open(struct record_arena *arena, struct opc_settings settings,
		      struct op_error *error);
/* Tells the traced processes that no one takes their records any more. */
void record_arena_abandon(struct record_arena *arena);
void record_arena_close(struct record_arena *arena);

/* Takes the full blocks, and returns how many they were. */
size_t record_arena_collect(struct record_arena *arena);
/* Also takes the blocks of tasks that have died, and saves what living ones have written. */
void record_arena_sweep(struct record_arena *arena, bool all_have_ended);
/* After op_calls_begin_copy(): adds what the living tasks have written since. */
void record_arena_copy(struct record_arena *arena, struct op_calls_writer *copy);

/* Defines a process that exec has begun, once its program is known. */
void record_arena_begin_process(struct record_arena *arena, const struct opc_process *process);
/* The process that has this PID has ended. Returns its ID, or 0 if it was not traced. */
uint32_t record_arena_end_process(struct record_arena *arena, uint32_t pid,
				  enum op_calls_ending how, int status);
