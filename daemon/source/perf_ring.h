// SPDX-License-Identifier: GPL-2.0-or-later
/* One of the kernel's mapped buffers of perf records. */
#pragma once

#include <linux/perf_event.h>

#include "libop/base/cursor.h"
#include "libop/base/error.h"

/* An event that does nothing, and that anyone may open. */
static inline struct perf_event_attr op_perf_idle_event(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

struct op_perf_ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL while it is closed */
	size_t size;
};

/*
 * Opens a ring that events on `cpu` can write to, whichever thread they follow. `size` is a power
 * of two of pages; the descriptor becomes readable after `watermark` bytes. Returns -1 with errno,
 * which is ENOMEM if too little memory may be locked.
 */
int op_perf_ring_open(struct op_perf_ring *ring, uint32_t cpu, size_t size, size_t watermark);
void op_perf_ring_close(struct op_perf_ring *ring);

typedef int op_perf_record_fn(void *context, const struct perf_event_header *header,
			      struct op_cursor body, struct op_error *error);

/* Visits and frees the waiting records. *room is the least space that the kernel had meanwhile. */
int op_perf_ring_drain(struct op_perf_ring *ring, op_perf_record_fn *visit, void *context,
		       size_t *room, struct op_error *error);
