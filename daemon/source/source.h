// SPDX-License-Identifier: GPL-2.0-or-later
/* Where records come from. Everything after a source is the same for all of them. */
#pragma once

#include <sys/types.h>

#include "libop/attribute/queue.h"
#include "libop/base/launch.h"
#include "libop/event/event.h"
#include "libop/store/catalog.h"
#include "libop/unwind/tables.h"

enum {
	OP_MAX_BUFFER_SAMPLES = 1 << 24
};

struct op_source_config {
	struct op_event_list events; /* after op_events_resolve() */
	uint32_t left_out;	     /* a bit for each event that another source samples */
	enum op_scope scope;
	pid_t pid;	      /* for OP_SCOPE_PROCESS */
	const char *cgroup;   /* unless NULL, all that OP_SCOPE_MACHINE samples; see
				 op_cgroup_resolve() */
	unsigned stack_depth; /* callers to keep, up to OP_MAX_STACK_DEPTH; 0 for none */
	enum op_unwind unwind;
	uint64_t table_memory; /* bytes for unwind tables; 0 for the default */
	bool wall;	       /* the one event, a timer, also counts time off the CPU */

	/* In samples, up to OP_MAX_BUFFER_SAMPLES; 0 lets the source choose. */
	uint64_t cpu_buffer_size;
	uint64_t buffer_size; /* of all CPUs together, if the size for each is not given */
	uint64_t watershed;   /* room left in a CPU's buffer when it is emptied at the latest */
};

static inline bool op_source_has_event(const struct op_source_config *config, size_t index)
{
	return !(config->left_out >> index & 1);
}

static inline size_t op_source_table_cells(const struct op_source_config *config)
{
	return (config->table_memory ?: OP_DEFAULT_TABLE_MEMORY) / sizeof(union op_cell);
}

struct op_source {
	const struct op_source_ops *ops;
	int fd;			  /* readable when collect() has work, and at least every 200 ms */
	bool reports_kernel_code; /* all that is added and removed, by any process */
	enum op_unwind unwind;
	struct op_table_memory tables; /* what its BPF program reads, if it has one */
	bool wants_tables;	       /* collect() sets it when that program had to copy a stack */
};

struct op_source_ops {
	const char *name;
	/* Unless NULL, it takes the place of op_launch_prepare(). */
	int (*launch)(struct op_source *source, struct op_launch *launch, char **argv,
		      const struct op_launch_state *state, struct op_error *error);
	/* Describes what is already running, and turns sampling on. See op_recorder_start(). */
	int (*start)(struct op_source *source, pid_t child, struct op_queue *queue,
		     struct op_error *error);
	/* Moves every waiting record to the queue, without blocking. */
	int (*collect)(struct op_source *source, struct op_queue *queue, struct op_error *error);
	/* Turns sampling off, and collects the last records and losses. */
	int (*stop)(struct op_source *source, struct op_queue *queue, struct op_error *error);
	void (*free)(struct op_source *source);
};

typedef struct op_source *op_source_open_fn(const struct op_source_config *config,
					    struct op_error *error);

op_source_open_fn op_perf_source_open;
