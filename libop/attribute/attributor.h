// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns records, in the order of their times, into the store's samples: each address becomes an
 * image and an offset by the mappings of its moment. Every sample is either written or counted as
 * lost.
 */
#pragma once

#include "libop/attribute/kernel.h"
#include "libop/attribute/origin.h"
#include "libop/attribute/queue.h"
#include "libop/attribute/tasks.h"
#include "libop/base/text.h"
#include "libop/keep/keeper.h"
#include "libop/store/writer.h"
#include "libop/unwind/tables.h"

/* What it points to must outlive the attributor. */
struct op_attributor_config {
	const struct op_event *events;
	size_t event_count;
	uint64_t began; /* when the recorder did, on the monotonic clock; 0 in an import */
	struct op_kernel_config kernel;
	/* Unless NULL or empty, only samples whose image or program matches one of these globs. */
	const struct op_list *images;
	bool follows_threads;	  /* rather than CPUs */
	bool in_namespace;	  /* of PIDs, other than the first */
	struct op_keeper *keeper; /* NULL to keep no binaries */
	bool wall; /* the one event is elapsed time, and threads' switches are reported */
	unsigned stack_depth;
	struct op_meanwhile meanwhile;	/* it may add to the queue that is being delivered */
	const struct op_origin *origin; /* NULL on the running machine; it replaces `kernel` */
};

struct op_attributor;

/* NULL without memory. */
struct op_attributor *op_attributor_create(const struct op_attributor_config *config);
/* Says where unwind tables are to lie. Call it before the first record. */
void op_attributor_place_tables(struct op_attributor *attributor,
				const struct op_table_memory *memory);
/* Replaces the configured events, from the next segment on. */
void op_attributor_set_events(struct op_attributor *attributor, const struct op_event *events,
			      size_t count);
/* Directs samples to a new segment, whose times are monotonic ones plus `clock_offset`. */
int op_attributor_attach(struct op_attributor *attributor, struct op_writer *writer,
			 uint64_t clock_offset, struct op_error *error);
/* Its context is the attributor. */
op_record_fn op_attributor_take;
/* Takes hold of what a MAP record names, before the record's turn has come. */
op_record_fn op_attributor_preview;
/*
 * Does what waits for time to pass rather than for a record. Call it several times a second.
 * `released` is the time up to which records have been taken.
 */
int op_attributor_step(struct op_attributor *attributor, uint64_t released, struct op_error *error);
/* Hands the writer the samples that are being held back. Call it before ending a segment. */
int op_attributor_settle(struct op_attributor *attributor, uint64_t released,
			 struct op_error *error);
/* Says that the last record has been taken. */
void op_attributor_end(struct op_attributor *attributor);
/* The samples that went to OP_UNKNOWN_IMAGE. */
uint64_t op_attributor_unknown(const struct op_attributor *attributor);
const struct op_tasks *op_attributor_tasks(const struct op_attributor *attributor);
struct op_kernel *op_attributor_kernel(struct op_attributor *attributor);
/* The stored time before which every sample has gone to the writer. */
uint64_t op_attributor_horizon(const struct op_attributor *attributor, uint64_t released);
void op_attributor_free(struct op_attributor *attributor);
