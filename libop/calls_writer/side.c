// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls_writer/side.h"

enum {
	CHUNK_SIZE = 60 << 10
};

struct task {
	uint32_t stream, number, depth;
	uint64_t first_time, last_time;
	struct op_buf records;
};

static void flush(struct op_calls_side *side, struct task *task)
{
	if (task->records.failed)
		side->writer->failure = ENOMEM;
	if (task->records.len)
		op_calls_write(side->writer, &(struct op_calls_piece){
						     .stream = task->stream,
						     .number = task->number++,
						     .first_time = task->first_time,
						     .records = task->records.data,
						     .size = task->records.len,
					     });
	op_buf_free(&task->records);
}

static struct task *find_or_add(struct op_calls_side *side, uint32_t tid)
{
	struct task *task = op_map_pointer(&side->tasks, tid);

	if (task)
		return task;
	task = calloc(1, sizeof(*task));
	struct op_map_slot *slot = task ? op_map_put(&side->tasks, tid) : NULL;

	if (!slot) {
		free(task);
		side->writer->failure = ENOMEM;
		return NULL;
	}
	task->stream = __atomic_add_fetch(side->last_stream, 1, __ATOMIC_RELAXED);
	op_calls_define_numbers(side->writer, OP_DEFINE_STREAM, NULL, 0, task->stream, 0, tid,
				side->level);
	return slot->pointer = task;
}

static void put_extended(struct task *task, enum op_calls_extended kind, size_t size)
{
	op_buf_le(&task->records, kind << OP_CALLS_KIND_BITS | OP_CALLS_EXTENDED, 2);
	op_buf_varint(&task->records, size);
}

/* Returns the time since the last record. */
static uint64_t advance(struct op_calls_side *side, struct task *task, uint64_t time)
{
	time = OP_MAX(time, task->last_time);
	uint64_t delta = time - task->last_time;

	if (task->records.len >= CHUNK_SIZE)
		flush(side, task);
	task->last_time = time;
	if (!task->records.len)
		task->first_time = time;
	else if (delta <= OP_CALLS_MAX_DELTA)
		return delta;
	put_extended(task, OP_CALLS_TIME, sizeof(time));
	op_buf_le(&task->records, time, sizeof(time));
	return 0;
}

void op_side_call(struct op_calls_side *side, uint32_t tid, uint64_t time, uint32_t symbol)
{
	struct task *task = find_or_add(side, tid);
	bool is_wide = symbol > UINT16_MAX;

	if (!task)
		return;
	uint64_t delta = advance(side, task, time);

	op_buf_le(&task->records,
		  delta << OP_CALLS_KIND_BITS | (is_wide ? OP_CALLS_WIDE_CALL : OP_CALLS_CALL), 2);
	op_buf_le(&task->records, symbol, is_wide ? 4 : 2);
	task->depth++;
}

void op_side_return(struct op_calls_side *side, uint32_t tid, uint64_t time)
{
	struct task *task = op_map_pointer(&side->tasks, tid);

	if (!task || !task->depth)
		return;
	uint64_t delta = advance(side, task, time);

	op_buf_le(&task->records, delta << OP_CALLS_KIND_BITS | OP_CALLS_RETURN, 2);
	task->depth--;
}

static void lose(struct op_calls_side *side, struct task *task, uint64_t count)
{
	op_auto_buf struct op_buf body = { 0 };

	op_buf_varint(&body, count);
	advance(side, task, task->last_time);
	put_extended(task, OP_CALLS_LOSS, body.len);
	op_buf_put(&task->records, body.data, body.len);
	task->depth = 0;
}

void op_side_lose(struct op_calls_side *side, uint32_t tid, uint64_t count)
{
	struct task *task = op_map_pointer(&side->tasks, tid);

	if (task)
		lose(side, task, count);
}

void op_side_lose_all(struct op_calls_side *side, uint64_t count)
{
	op_map_each(slot, &side->tasks)
		lose(side, slot->pointer, count);
}

void op_side_end_task(struct op_calls_side *side, uint32_t tid)
{
	struct task *task = op_map_pointer(&side->tasks, tid);

	if (!task)
		return;
	flush(side, task);
	free(task);
	op_map_remove(&side->tasks, tid);
}

void op_side_flush(struct op_calls_side *side)
{
	op_map_each(slot, &side->tasks)
		flush(side, slot->pointer);
}

void op_side_free(struct op_calls_side *side)
{
	op_map_each(slot, &side->tasks) {
		op_buf_free(&((struct task *)slot->pointer)->records);
		free(slot->pointer);
	}
	op_map_free(&side->tasks);
}
