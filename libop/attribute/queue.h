// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts records from many CPUs into the order of their times. A sample on one CPU may depend on a
 * mapping made on another, so records wait here until no earlier one can still arrive.
 */
#pragma once

#include "libop/attribute/record.h"
#include "libop/base/error.h"
#include "libop/base/vec.h"

typedef int op_record_fn(void *context, const struct op_record *record, struct op_error *error);

struct op_queued {
	struct op_record record;
	uint64_t arrival;
	struct op_queue_block *block; /* has the copies of what the record points to, if any */
};

/* Zero it, and set the first group of members. */
struct op_queue {
	op_record_fn *deliver;
	op_record_fn *preview; /* unless NULL, sees each MAP record as it arrives */
	void *context;

	OP_VEC(struct op_queued) waiting;
	struct op_queue_block *filling;
	size_t bytes; /* of the blocks in use */
	uint64_t arrivals;
	uint64_t released; /* the time up to which records have been delivered */
	bool delivering;
};

/*
 * Copies the record. One whose time has already been released is delivered at once, unless it is
 * pushed during a delivery.
 */
int op_queue_push(struct op_queue *queue, const struct op_record *record, struct op_error *error);
/* Delivers the records up to and including `time`. Those of one time keep their order. */
int op_queue_release(struct op_queue *queue, uint64_t time, struct op_error *error);
void op_queue_free(struct op_queue *queue);
