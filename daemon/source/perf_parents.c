// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * When a CPU switches between two threads whose events are all inherited copies of one another, the
 * kernel swaps the two sets instead of stopping one and starting the other. A parent's part-run
 * period then goes to its child and ends with it, so a parent that works briefly between children
 * is never sampled. One event that is not inherited makes the sets differ for good.
 */
#include "daemon/source/perf.h"

/* The values in perf->parents: one fork seen, or else this plus the event's descriptor. */
enum {
	FORKED_ONCE = 1,
	PINNED = 2
};

/* Past it, descriptors are better spent on sampling. */
enum {
	MAX_PARENTS = 4096
};

void perf_parent_pin(struct perf_source *perf, uint32_t tid)
{
	struct perf_event_attr attr = op_perf_idle_event();
	op_auto_close int fd =
		perf->parents.len < MAX_PARENTS ? op_perf_open(&attr, (int)tid, -1) : -1;
	struct op_map_slot *slot = fd < 0 ? NULL : op_map_put(&perf->parents, tid);

	if (slot && slot->number < PINNED)
		slot->number = PINNED + (uint64_t)op_take_fd(&fd);
}

void perf_parent_forked(struct perf_source *perf, uint32_t tid)
{
	struct op_map_slot *slot = op_map_find(&perf->parents, tid);

	if (slot && slot->number == FORKED_ONCE)
		perf_parent_pin(perf, tid);
	else if (!slot && perf->parents.len < MAX_PARENTS &&
		 (slot = op_map_put(&perf->parents, tid)))
		slot->number = FORKED_ONCE;
}

static void unpin(const struct op_map_slot *slot)
{
	if (slot && slot->number >= PINNED)
		close((int)(slot->number - PINNED));
}

void perf_parent_exited(struct perf_source *perf, uint32_t tid)
{
	unpin(op_map_find(&perf->parents, tid));
	op_map_remove(&perf->parents, tid);
}

void perf_parents_free(struct perf_source *perf)
{
	op_map_each(slot, &perf->parents)
		unpin(slot);
	op_map_free(&perf->parents);
}
