// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/queue.h"

#include <string.h>

enum {
	BLOCK_SIZE = 64 << 10
};

/* Records leave in about the order that they came in, so they share memory by the block. */
struct op_queue_block {
	size_t size, used, users;
	uint64_t bytes[];
};

static void leave_block(struct op_queue *queue, struct op_queue_block *block)
{
	if (!block || --block->users)
		return;
	queue->bytes -= block->size;
	free(block);
}

/* NULL without memory. */
static char *make_room(struct op_queue *queue, struct op_queued *queued, size_t size)
{
	struct op_queue_block *block = queue->filling;

	size = (size + 7) / 8 * 8;
	if (!block || size > block->size - block->used) {
		bool alone = size > BLOCK_SIZE / 8;
		size_t room = alone ? size : BLOCK_SIZE;

		block = malloc(sizeof(*block) + room);
		if (!block)
			return NULL;
		*block = (struct op_queue_block){ room, .users = !alone };
		queue->bytes += room;
		if (!alone) {
			leave_block(queue, queue->filling);
			queue->filling = block;
		}
	}
	queued->block = block;
	block->users++;
	block->used += size;
	return (char *)block->bytes + block->used - size;
}

static const void *append(char **end, const void *bytes, size_t size)
{
	void *copy = *end;

	*end += size;
	return size ? memcpy(copy, bytes, size) : NULL;
}

static int copy_stack(struct op_queue *queue, struct op_queued *queued)
{
	struct op_sample_record *sample = &queued->record.sample;
	const struct op_user_stack *from = sample->user;
	const size_t word = sizeof(uint64_t);
	size_t size = sample->depth * word;

	if (from)
		size += sizeof(*from) + (from->depth + from->chain_length) * word + from->copy_size;
	char *end = make_room(queue, queued, size);

	if (!end)
		return -1;
	sample->callers = append(&end, sample->callers, sample->depth * word);
	if (!from)
		return 0;
	struct op_user_stack *user = (struct op_user_stack *)end;

	sample->user = append(&end, from, sizeof(*from));
	user->frames = append(&end, from->frames, from->depth * word);
	user->chain = append(&end, from->chain, from->chain_length * word);
	user->copy = append(&end, from->copy, from->copy_size);
	return 0;
}

static int copy_names(struct op_queue *queue, struct op_queued *queued)
{
	struct op_map_record *map = &queued->record.map;
	size_t path_size = strlen(map->path) + 1;
	size_t identity_size = map->identity ? strlen(map->identity) + 1 : 0;
	char *end = make_room(queue, queued, path_size + identity_size);

	if (!end)
		return -1;
	map->path = append(&end, map->path, path_size);
	map->identity = append(&end, map->identity, identity_size);
	return 0;
}

/* Gives the queued record its own copy of what it points to. */
static int take_copies(struct op_queue *queue, struct op_queued *queued)
{
	const struct op_record *record = &queued->record;

	if (op_record_has_sample(record) && (record->sample.depth || record->sample.user))
		return copy_stack(queue, queued);
	if (record->type == OP_RECORD_MAP || record->type == OP_RECORD_CGROUP ||
	    op_record_is_kernel_code(record))
		return copy_names(queue, queued);
	return 0;
}

static int deliver(struct op_queue *queue, const struct op_record *record, struct op_error *error)
{
	queue->delivering = true;
	int result = queue->deliver(queue->context, record, error);

	queue->delivering = false;
	return result;
}

int op_queue_push(struct op_queue *queue, const struct op_record *record, struct op_error *error)
{
	if (record->type == OP_RECORD_MAP && queue->preview &&
	    queue->preview(queue->context, record, error))
		return -1;
	if (record->time <= queue->released && !queue->delivering)
		return deliver(queue, record, error);

	struct op_queued queued = { .record = *record, .arrival = queue->arrivals++ };

	if (take_copies(queue, &queued) || op_vec_push(&queue->waiting, queued)) {
		leave_block(queue, queued.block);
		return op_fail_memory(error);
	}
	return 0;
}

static int compare_queued(const void *left, const void *right)
{
	const struct op_queued *a = left, *b = right;

	return OP_COMPARE(a->record.time, b->record.time) ?: OP_COMPARE(a->arrival, b->arrival);
}

static bool in_order(const struct op_queue *queue)
{
	for (size_t i = 1; i < queue->waiting.len; i++)
		if (queue->waiting.at[i].record.time < queue->waiting.at[i - 1].record.time)
			return false;
	return true;
}

int op_queue_release(struct op_queue *queue, uint64_t time, struct op_error *error)
{
	size_t done = 0, sorted = queue->waiting.len;
	int result = 0;

	if (!in_order(queue))
		op_vec_sort(&queue->waiting, compare_queued);
	for (; !result && done < sorted && queue->waiting.at[done].record.time <= time; done++) {
		struct op_queued queued = queue->waiting.at[done]; /* the array may move */

		result = deliver(queue, &queued.record, error);
		leave_block(queue, queued.block);
	}
	if (done) {
		queue->waiting.len -= done;
		memmove(queue->waiting.at, queue->waiting.at + done,
			queue->waiting.len * sizeof(*queue->waiting.at));
	}
	queue->released = OP_MAX(queue->released, time);
	return result;
}

void op_queue_free(struct op_queue *queue)
{
	op_vec_each(queued, &queue->waiting)
		leave_block(queue, queued->block);
	leave_block(queue, queue->filling);
	queue->filling = NULL;
	op_vec_free(&queue->waiting);
}
