// SPDX-License-Identifier: GPL-2.0-or-later
/* What perf_event tells of the program's tasks: their times off the CPU, names and execs. */
#pragma once

#include "libop/calls_writer/side.h"
#include "libop/calls_writer/table.h"
#include "libopcalls/abi.h"

/* A zeroed one does nothing. */
struct record_events {
	struct op_calls_side side;
	OP_VEC(struct perf_event_mmap_page *) buffers;
	OP_VEC(struct record_event) pending;
	uint32_t waits, preempted; /* symbols */
	uint64_t *lost;
	struct op_map
		execs; /* by PID, the names of programs in which the runtime has not started */
	struct op_pool untraced;
};

/* Follows a process from its exec on. If it cannot, and switches are wanted, the trace says why. */
void record_events_open(struct record_events *events, struct op_table_maker *maker,
			struct opc_arena *arena, pid_t pid, bool wants_switches);
/* The runtime has started in this process, so its exec is accounted for. */
void record_events_expect(struct record_events *events, uint32_t pid);
/* Returns how many it has read. */
size_t record_events_collect(struct record_events *events, bool is_last);
void record_events_close(struct record_events *events);
