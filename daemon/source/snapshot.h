// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes running processes from /proc, as FOUND and MAP records that carry the given time. */
#pragma once

#include "libop/attribute/queue.h"

/* A process that has gone, or that may not be read, is no error: it yields less or nothing. */
int op_snapshot_process(uint32_t pid, uint64_t time, struct op_queue *queue,
			struct op_error *error);
int op_snapshot_machine(uint64_t time, struct op_queue *queue, struct op_error *error);
/* Cuts up a line of /proc/PID/maps. False unless it is executable. */
bool op_parse_mapping(char *line, struct op_map_record *map);

struct op_ids {
	uint32_t *at;
	size_t len, cap;
};

static inline void op_ids_free(struct op_ids *ids)
{
	op_vec_free(ids);
}

/* Adds the IDs of a process's threads. -1 with errno if it has gone. */
int op_list_threads(uint32_t pid, struct op_ids *tids);
