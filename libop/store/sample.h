// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples and losses as the store holds them, and the column coding of a samples chunk. */
#pragma once

#include <stdint.h>

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/store/catalog.h"

#define OP_NO_CPU UINT32_MAX

enum {
	OP_MAX_ROWS = 1 << 16
}; /* in one chunk */

/* What a thread was doing. The numbers are part of the file format. */
enum op_state {
	OP_STATE_RUNNING,
	OP_STATE_RUNNABLE, /* it waited for a CPU */
	OP_STATE_BLOCKED,  /* it slept, or waited for a lock, input or the like */
	OP_STATES
};

/* Where something was sampled. It has no padding, so it can serve as a key. */
struct op_place {
	uint64_t offset;
	uint32_t image, stack; /* the stack holds the callers; 0 if none was taken */
	uint32_t event, thread;
	uint32_t cpu;
	uint32_t state; /* an op_state */
};

/* One sample, or a bin of them. */
struct op_sample {
	struct op_place place;
	uint64_t time; /* nanoseconds since the epoch; for a bin, the start of its slice */
	uint64_t count;
	uint64_t weight; /* events or nanoseconds, for all of `count` together */
};

struct op_samples {
	struct op_sample *at;
	size_t len, cap;
};

/* Why samples are in no report. The numbers are part of the file format. */
enum op_loss {
	OP_LOSS_OTHER,	       /* a cause that only a later release knows */
	OP_LOSS_BUFFER,	       /* the kernel's buffer was full */
	OP_LOSS_NO_MAPPING,    /* the address was in no known mapping */
	OP_LOSS_HISTORY,       /* records of mappings had been dropped */
	OP_LOSS_HARDWARE,      /* the counter hardware or its driver dropped them */
	OP_LOSS_WRITE,	       /* they could not be written */
	OP_LOSS_DAMAGE,	       /* they were written, but can no longer be read */
	OP_LOSS_FILTERED,      /* an image filter left them out, as asked */
	OP_LOSS_THROTTLED,     /* not samples: the times that the kernel paused sampling */
	OP_LOSS_BETWEEN_TICKS, /* an estimate: time in threads that ended before their next tick */
	OP_LOSS_MISSED_TICKS,  /* not samples: ticks of a timer that never fired */
	OP_LOSSES
};

/* Whether the cause counts samples that were taken and should have been kept. */
static inline bool op_loss_is_fault(enum op_loss cause)
{
	return cause < OP_LOSS_FILTERED;
}

/*
 * `first_time` is the chunk's. Binned rows are stored without times. Without a catalog, the weights
 * are as op_samples_decode() gave them.
 */
void op_samples_encode(struct op_buf *out, const struct op_samples *rows, bool binned,
		       uint64_t first_time, const struct op_catalog *catalog);
/*
 * Replaces `rows` with a chunk's, which still carry the segment's IDs, and a weight of 0 where it
 * is the usual one. Returns 0, EINVAL or ENOMEM.
 */
int op_samples_decode(struct op_cursor in, uint64_t first_time, struct op_samples *rows);
