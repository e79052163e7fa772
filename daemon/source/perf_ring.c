// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/perf_ring.h"

#include <sys/mman.h>
#include <time.h>

#include "libop/base/util.h"
#include "libop/event/event.h"

int op_perf_ring_open(struct op_perf_ring *ring, uint32_t cpu, size_t size, size_t watermark)
{
	/*
	 * The ring belongs to an idle event on the recorder, so it outlives the threads that fill
	 * it. Because children do not inherit this event, the kernel also never swaps the
	 * recorder's set of events for a child's, as it does between equal sets.
	 */
	struct perf_event_attr attr = op_perf_idle_event();

	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)watermark;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	op_auto_close int fd = op_perf_open(&attr, 0, (int)cpu);

	if (fd < 0)
		return -1;
	void *page =
		mmap(NULL, size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED) {
		errno = errno == EPERM ? ENOMEM : errno;
		return -1;
	}
	*ring = (struct op_perf_ring){ op_take_fd(&fd), page, size };
	return 0;
}

void op_perf_ring_close(struct op_perf_ring *ring)
{
	if (!ring->page)
		return;
	munmap(ring->page, ring->size + (size_t)getpagesize());
	op_close(&ring->fd);
	ring->page = NULL;
}

int op_perf_ring_drain(struct op_perf_ring *ring, op_perf_record_fn *visit, void *context,
		       size_t *room, struct op_error *error)
{
	const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t first = ring->page->data_tail;
	uint8_t joined[UINT16_MAX];

	for (uint64_t tail = first; tail < head;) {
		size_t at = tail & (ring->size - 1), before_end = ring->size - at;
		const uint8_t *bytes = data + at;
		struct perf_event_header header; /* records are aligned, so this never wraps */

		memcpy(&header, bytes, sizeof(header));
		if (header.size < sizeof(header) || header.size > head - tail)
			return op_fail(error, EPROTO,
				       "the kernel's sample buffer holds a malformed record");
		if (header.size > before_end) {
			memcpy(joined, bytes, before_end);
			memcpy(joined + before_end, data, header.size - before_end);
			bytes = joined;
		}
		if (visit(context, &header,
			  op_cursor_over(bytes + sizeof(header), header.size - sizeof(header)),
			  error))
			return -1;
		tail += header.size;
	}
	*room = ring->size - (__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - first);
	__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
	return 0;
}
