// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A CPU's ring of samples. An NMI may interrupt a write and make one of its own, so space is
 * claimed atomically, and only the outermost writer tells user space how far the ring is complete.
 */
#include <linux/vmalloc.h>

#include "module.h"

static void wake_readers(struct irq_work *work)
{
	wake_up_interruptible(container_of(work, struct op_ring, wake)->readers);
}

int op_ring_init(struct op_ring *ring, struct op_session *session)
{
	init_irq_work(&ring->wake, wake_readers);
	ring->readers = &session->readers;
	ring->size = session->setup.ring_size;
	ring->watermark = session->setup.watermark;
	ring->header = vmalloc_user(PAGE_SIZE + ring->size);
	if (!ring->header)
		return -ENOMEM;
	ring->words = (void *)ring->header + PAGE_SIZE;
	return 0;
}

void op_ring_destroy(struct op_ring *ring)
{
	irq_work_sync(&ring->wake);
	vfree(ring->header);
}

bool op_ring_ready(const struct op_ring *ring)
{
	return READ_ONCE(ring->header->head) - READ_ONCE(ring->header->tail) >= ring->watermark;
}

/* It changes whenever there is something new to publish. */
static unsigned long progress(struct op_ring *ring)
{
	return local_read(&ring->head) + local_read(&ring->lost) + local_read(&ring->missed) +
	       local_read(&ring->throttled);
}

static void publish(struct op_ring *ring)
{
	unsigned long head = local_read(&ring->head);

	WRITE_ONCE(ring->header->lost, local_read(&ring->lost));
	WRITE_ONCE(ring->header->missed, local_read(&ring->missed));
	WRITE_ONCE(ring->header->throttled, local_read(&ring->throttled));
	smp_store_release(&ring->header->head, head); /* the samples first */
	/* A wake-up takes locks, so it is put off; and a stalled reader gets only a few. */
	if (op_ring_ready(ring) && head - ring->woken_at >= ring->watermark / 2) {
		ring->woken_at = head;
		irq_work_queue(&ring->wake);
	}
}

static void begin_write(struct op_ring *ring)
{
	local_inc(&ring->writers);
	barrier();
}

static void end_write(struct op_ring *ring)
{
	for (;;) {
		bool outermost = local_read(&ring->writers) == 1;
		unsigned long published = progress(ring);

		barrier();
		if (outermost)
			publish(ring);
		barrier();
		local_dec(&ring->writers);
		barrier();
		/* An NMI that came meanwhile saw this writer, and left its sample for it. */
		if (!outermost || progress(ring) == published)
			return;
		begin_write(ring);
	}
}

void op_ring_count(struct op_ring *ring, local_t *counter, long amount)
{
	begin_write(ring);
	local_add(amount, counter);
	end_write(ring);
}

static unsigned long put_words(struct op_ring *ring, unsigned long at, const void *words,
			       size_t size)
{
	size_t done;

	for (done = 0; done < size; done += sizeof(u64), at += sizeof(u64))
		memcpy(&ring->words[(at & (ring->size - 1)) / sizeof(u64)], words + done,
		       sizeof(u64));
	return at;
}

void op_ring_write(struct op_ring *ring, const struct oprofile_sample *sample,
		   const unsigned long *callers)
{
	size_t callers_size =
		(sample->kernel_depth + sample->user_depth) * sizeof(*callers) +
		(sample->flags & OPROFILE_SAMPLE_TOP ? sizeof(struct oprofile_top) : 0);
	size_t size = sizeof(*sample) + callers_size;
	unsigned long at, used;

	BUILD_BUG_ON(sizeof(*callers) != sizeof(u64));
	begin_write(ring);
	do {
		at = local_read(&ring->head);
		/* The reader has finished with everything before the tail. */
		used = at - smp_load_acquire(&ring->header->tail);
		if (used > ring->size || size > ring->size - used) {
			local_inc(&ring->lost);
			goto out;
		}
	} while (local_cmpxchg(&ring->head, at, at + size) != at);
	put_words(ring, put_words(ring, at, sample, sizeof(*sample)), callers, callers_size);
out:
	end_write(ring);
}
