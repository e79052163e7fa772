// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/dormant.h"

#include <string.h>

#include "libop/base/clock.h"
#include "libop/jit/runtime.h"

/* One that has not ended so long after the time of expiry is woken. */
#define SHORT_LIFE (100 * OP_MILLISECOND)
#define NO_PARENT UINT32_MAX

enum {
	MAX_HEIRS = 32,
	MAX_LOG = 16 << 20
};

struct op_dormant {
	uint32_t pid, parent, creator;
	bool awake;
	uint64_t forked, ended; /* the times; 0 if it has not */
	uint64_t start;		/* the log's end at the fork */
	uint64_t first, last;	/* the positions of its entries; 0 for none */
};

/* A MAP record's path and identity follow. */
struct entry {
	uint64_t next; /* of the same process; 0 for none */
	struct op_record record;
};

/* No entry has the position 0. */
static uint64_t end_of_log(const struct op_dormants *dormants)
{
	return dormants->log_start + dormants->log.len + 1;
}

static uint8_t *place_in_log(const struct op_dormants *dormants, uint64_t position)
{
	return dormants->log.data + (position - 1 - dormants->log_start);
}

static struct op_dormant *find(const struct op_dormants *dormants, uint32_t pid)
{
	const struct op_map_slot *slot = op_map_find(&dormants->by_pid, pid);

	return slot ? &dormants->all.at[slot->number - dormants->first_number] : NULL;
}

static void disinherit(struct op_dormants *dormants, struct op_dormant *dormant)
{
	if (dormant->parent == NO_PARENT)
		return;
	dormant->parent = dormant->creator = NO_PARENT;
	op_vec_each(heir, &dormants->heirs)
		if (*heir == dormant->pid) {
			*heir = dormants->heirs.at[--dormants->heirs.len];
			return;
		}
}

static void forget(struct op_dormants *dormants, struct op_dormant *dormant)
{
	disinherit(dormants, dormant);
	op_map_remove(&dormants->by_pid, dormant->pid);
	dormant->awake = true;
}

static int wake(struct op_dormants *dormants, struct op_tasks *tasks, struct op_dormant *dormant)
{
	if (!dormant)
		return 0;
	struct entry entry = { dormant->first,
			       { dormant->forked, OP_RECORD_FORK, dormant->pid, dormant->pid,
				 .parent = { dormant->parent, dormant->creator } } };
	struct op_map_record *map = &entry.record.map;

	forget(dormants, dormant);
	while (!op_tasks_apply(tasks, &entry.record)) {
		if (!entry.next)
			return 0;
		const uint8_t *place = place_in_log(dormants, entry.next);

		memcpy(&entry, place, sizeof(entry));
		if (entry.record.type != OP_RECORD_MAP)
			continue;
		map->path = (const char *)place + sizeof(entry);
		if (map->identity)
			map->identity = map->path + strlen(map->path) + 1;
	}
	return -1;
}

/* Those of one parent, or all for NO_PARENT. */
static int wake_heirs(struct op_dormants *dormants, struct op_tasks *tasks, uint32_t parent)
{
	for (size_t i = dormants->heirs.len; i--;) {
		struct op_dormant *heir = find(dormants, dormants->heirs.at[i]);

		if ((parent == NO_PARENT || heir->parent == parent) && wake(dormants, tasks, heir))
			return -1;
	}
	return 0;
}

static int begin(struct op_dormants *dormants, const struct op_record *fork)
{
	struct op_dormant *dormant = op_vec_add(&dormants->all);
	struct op_map_slot *slot = dormant ? op_map_put(&dormants->by_pid, fork->pid) : NULL;

	if (!slot)
		return -1;
	slot->number = dormants->first_number + dormants->all.len - 1;
	*dormant = (struct op_dormant){ fork->pid, fork->parent.pid, fork->parent.tid,
					.forked = fork->time, .start = end_of_log(dormants) };
	return op_vec_push(&dormants->heirs, fork->pid) ? -1 : 1;
}

static int append(struct op_dormants *dormants, struct op_dormant *dormant,
		  const struct op_record *record)
{
	struct op_buf *log = &dormants->log;
	uint64_t position = end_of_log(dormants);

	op_buf_put(log, &(struct entry){ .record = *record }, sizeof(struct entry));
	if (record->type == OP_RECORD_MAP)
		op_buf_put(log, record->map.path, strlen(record->map.path) + 1);
	if (record->type == OP_RECORD_MAP && record->map.identity)
		op_buf_put(log, record->map.identity, strlen(record->map.identity) + 1);
	if (log->failed)
		return -1;
	if (dormant->last)
		memcpy(place_in_log(dormants, dormant->last), &position, sizeof(position));
	dormant->first = dormant->first ?: position;
	dormant->last = position;
	if (record->type == OP_RECORD_EXEC)
		disinherit(dormants, dormant);
	if (record->type == OP_RECORD_EXIT)
		dormant->ended = record->time;
	return 1;
}

static bool can_wait(const struct op_record *record)
{
	if (record->type == OP_RECORD_MAP)
		return !op_jit_is_dump(record->map.path);
	return record->type == OP_RECORD_EXEC || record->type == OP_RECORD_NAME ||
	       record->type == OP_RECORD_EXIT;
}

static bool is_new_process(const struct op_tasks *tasks, const struct op_record *record)
{
	return record->type == OP_RECORD_FORK && record->pid == record->tid &&
	       record->pid != record->parent.pid && record->parent.pid != NO_PARENT &&
	       !op_map_find(&tasks->processes, record->pid) &&
	       !op_map_find(&tasks->threads, record->tid);
}

int op_dormants_take(struct op_dormants *dormants, struct op_tasks *tasks,
		     const struct op_record *record)
{
	struct op_dormant *dormant = find(dormants, record->pid);
	bool has_room = dormants->log.len < MAX_LOG;

	if (dormant && !dormant->ended && record->tid == record->pid && has_room &&
	    can_wait(record))
		return append(dormants, dormant, record);
	if (wake(dormants, tasks, dormant) ||
	    (record->tid != record->pid && wake(dormants, tasks, find(dormants, record->tid))) ||
	    (!op_record_has_sample(record) && wake_heirs(dormants, tasks, record->pid)) ||
	    (record->type == OP_RECORD_FORK &&
	     wake(dormants, tasks, find(dormants, record->parent.pid))))
		return -1;
	if (!is_new_process(tasks, record) || !record->time || !has_room)
		return 0;
	if (dormants->heirs.len == MAX_HEIRS && wake_heirs(dormants, tasks, NO_PARENT))
		return -1;
	return begin(dormants, record);
}

int op_dormants_expire(struct op_dormants *dormants, struct op_tasks *tasks, uint64_t time)
{
	size_t done = 0;

	/* Their parents may be about to go. */
	if (wake_heirs(dormants, tasks, NO_PARENT))
		return -1;
	for (; done < dormants->all.len; done++) {
		struct op_dormant *dormant = &dormants->all.at[done];

		if (dormant->awake)
			continue;
		if (dormant->ended && dormant->ended < time)
			forget(dormants, dormant);
		else if (dormant->forked + SHORT_LIFE >= time)
			break;
		else if (wake(dormants, tasks, dormant))
			return -1;
	}
	if (!done)
		return 0;
	uint64_t kept =
		done < dormants->all.len ? dormants->all.at[done].start : end_of_log(dormants);

	dormants->log.len = end_of_log(dormants) - kept;
	if (dormants->log.len)
		memmove(dormants->log.data, place_in_log(dormants, kept), dormants->log.len);
	dormants->log_start = kept - 1;
	dormants->all.len -= done;
	dormants->first_number += done;
	memmove(dormants->all.at, dormants->all.at + done,
		dormants->all.len * sizeof(*dormants->all.at));
	return 0;
}

void op_dormants_free(struct op_dormants *dormants)
{
	op_buf_free(&dormants->log);
	op_vec_free(&dormants->all);
	op_map_free(&dormants->by_pid);
	op_vec_free(&dormants->heirs);
	*dormants = (struct op_dormants){ 0 };
}
