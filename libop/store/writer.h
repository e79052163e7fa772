// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes one segment. Nothing reaches the file between flushes, and a flush is one append. */
#pragma once

#include <sys/types.h>

#include "libop/base/error.h"
#include "libop/store/catalog.h"
#include "libop/store/chunk.h"
#include "libop/store/sample.h"
#include "libop/store/session.h"

struct op_writer;

/*
 * Creates a segment in the session whose directory is open as `dir`. With `binned`, the samples of
 * one place are summed from flush to flush, and lose their own times.
 */
struct op_writer *op_writer_open(int dir, const struct op_access *access, bool binned,
				 const struct op_recording *recording, struct op_error *error);

/* Samples refer to this catalog. What is added to it is written before the samples are. */
struct op_catalog *op_writer_catalog(struct op_writer *writer);
/* Flushes by itself when a chunk is full. */
int op_writer_add(struct op_writer *writer, const struct op_sample *sample, struct op_error *error);
/* Keeps the sample's time even if the others are binned. */
int op_writer_add_timed(struct op_writer *writer, const struct op_sample *sample,
			struct op_error *error);
void op_writer_lose(struct op_writer *writer, enum op_loss cause, uint64_t count, uint64_t time);

/* After a failure the file is as it was before the call, and the samples count as lost. */
int op_writer_flush(struct op_writer *writer, struct op_error *error);
/* Flushes, and waits until the data would survive a power cut. */
int op_writer_sync(struct op_writer *writer, struct op_error *error);

/* Whether the segment has lost its name, so that nobody could read what is added. */
bool op_writer_is_deleted(const struct op_writer *writer);
/* The lost samples whose count is not in the file yet. */
uint64_t op_writer_unstated(const struct op_writer *writer);

struct op_writer_totals {
	uint64_t samples, bytes, definitions;
	uint64_t losses[OP_LOSSES];
};

/* What has been flushed so far; losses count at once. */
const struct op_writer_totals *op_writer_totals(const struct op_writer *writer);

/* Flushes and marks the end of the segment. `reason` explains OP_END_FAILED. */
int op_writer_finish(struct op_writer *writer, enum op_segment_end end, const char *reason,
		     struct op_error *error);
/* Tells readers, at no cost to the disk, that every sample before that time has been flushed. */
void op_writer_set_horizon(struct op_writer *writer, uint64_t time);
void op_writer_free(struct op_writer *writer);
