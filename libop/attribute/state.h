// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The attributor, shared by its parts:
 *
 *	attributor.c	takes records, and writes samples
 *	places.c	addresses to images, and callers to stacks
 *	unwinding.c	completes user stacks, and tells the BPF program of mappings
 *	waits.c		makes samples of the time that threads spend off the CPU
 *
 * Without memory, functions that return an ID return 0, and the others -1.
 */
#pragma once

#include "libop/attribute/attributor.h"
#include "libop/attribute/cgroups.h"
#include "libop/attribute/dormant.h"
#include "libop/attribute/files.h"
#include "libop/attribute/jit.h"
#include "libop/base/random.h"

#define OP_OUTSIDE "[outside]"

/* A sample taken inside exec, when the name of the program is yet to come. */
struct held_sample {
	struct op_sample sample;
	struct op_task *task;
};

struct op_attributor {
	struct op_attributor_config config;
	struct op_tasks tasks;
	struct op_dormants dormants;
	struct op_files files;
	struct op_cgroups cgroups;
	struct op_kernel *kernel;
	struct op_jit *jit;
	bool in_gap;
	uint64_t next_sweep;
	OP_VEC(struct held_sample) held;
	struct op_tables tables;
	struct recent_stack *recent_stacks; /* see places.c */
	struct op_map waits;		    /* by thread ID */
	struct op_random random;
	uint64_t waits_counted;
	uint64_t unknown;

	struct op_writer *writer;
	struct op_catalog *catalog;
	uint32_t catalog_number; /* tells the IDs cached in tasks and regions from older ones */
	uint64_t clock_offset;
	OP_VEC(uint32_t) events;
	struct op_map wanted; /* image -> whether the filter takes it */
};

/* attributor.c. The record's stack must be complete. */
int attribute_sample(struct op_attributor *attributor, struct op_task *task,
		     const struct op_record *record, enum op_state state, struct op_error *error);

/* places.c */
/* An address of a sample or its stack, on its way to becoming an image and an offset. */
struct spot {
	struct op_task *task;
	uint64_t time, address;
	bool kernel;
	const struct op_mapping
		*mapping; /* the one that attribute_locate() has found, for user code */
};

uint32_t attribute_region_image(struct op_attributor *attributor, struct op_region *region,
				uint32_t pid, uint64_t wall_time);
uint32_t attribute_task_thread(struct op_attributor *attributor, struct op_task *task,
			       uint64_t wall_time);
/* Fills in a frame's image and offset; the image stays 0 in no mapping. */
int attribute_locate(struct op_attributor *attributor, struct spot *spot, struct op_stack *frame);
/* Sees to it that a located address will still have its name later. */
int attribute_preserve(struct op_attributor *attributor, const struct spot *spot);
uint32_t attribute_stack(struct op_attributor *attributor, struct op_task *task,
			 const struct op_record *record);

/* unwinding.c. If the sample has a user stack yet to walk, all its callers go to `callers`. */
int attribute_unwind(struct op_attributor *attributor, struct op_task_process *process,
		     struct op_record *record, uint64_t callers[OP_MAX_STACK_DEPTH]);

/* waits.c */
/* Takes a switch, or a record with a sample. It sets the count of a sample on the CPU. */
int attribute_wait(struct op_attributor *attributor, struct op_task *task, struct op_record *record,
		   struct op_error *error);
/* Writes the samples of waits that are still going on, up to `time`. */
int attribute_waits(struct op_attributor *attributor, uint64_t time, struct op_error *error);
/* Records were lost, so a thread may have waited unnoticed. */
void attribute_doubt_waits(struct op_attributor *attributor);
void attribute_forget_waits(struct op_attributor *attributor);

/* The tasks of outer PID namespaces all have the ID 0, as the idle ones have. */
static inline bool attribute_is_outside(const struct op_attributor *attributor,
					const struct op_task *task)
{
	return attributor->config.in_namespace && !task->tid;
}
