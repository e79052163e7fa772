// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Records of context switches time each wait. Its stack is a sample of the switch, which only those
 * who may sample the kernel can take. Others look at each thread that they find blocked.
 */
#include "daemon/source/peek.h"
#include "daemon/source/perf.h"

enum {
	MAX_QUEUED_BYTES = 16 << 20
};

static bool samples_switches(const struct perf_source *perf)
{
	return perf->config.events.at[0].kernel;
}

bool perf_must_peek(const struct perf_source *perf)
{
	return perf->config.wall && !samples_switches(perf);
}

void perf_describe_switches(const struct perf_stream *stream, struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	if (stream->role == PERF_SWITCH_STACKS) {
		attr->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		attr->sample_period = 1;
		attr->sample_type = PERF_OUR_SAMPLE;
		return;
	}
	attr->config = PERF_COUNT_SW_DUMMY;
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->context_switch = attr->sample_id_all = 1;
	attr->exclude_kernel = attr->exclude_hv = 1;
}

int perf_open_switches(struct perf_source *perf, struct perf_cpu *cpu, int tid)
{
	if (!perf->config.wall)
		return 0;
	if (samples_switches(perf) &&
	    !perf_stream_open(perf, PERF_SWITCH_STACKS, 0, tid, &cpu->samples))
		return -1;
	return perf_stream_open(perf, PERF_SWITCHES, 0, tid, &cpu->samples) ? 0 : -1;
}

/* The map has each thread's latest switch, as twice its time, plus 1 if it blocked. */
static int note_switch(struct perf_source *perf, uint32_t pid, uint32_t tid, uint64_t time,
		       bool blocked)
{
	struct op_map_slot *slot = op_map_put(&perf->switched, (uint64_t)pid << 32 | tid);

	if (slot)
		slot->number = OP_MAX(slot->number, time << 1 | blocked);
	return slot ? 0 : -1;
}

int perf_decode_switch(struct perf_decoder *decoder, unsigned misc, struct op_cursor in,
		       struct op_error *error)
{
	struct op_record record = { .type = OP_RECORD_SWITCH, .pid = op_cursor_u32(&in) };

	record.tid = op_cursor_u32(&in);
	record.time = decoder->buffer->last_time = op_cursor_u64(&in);
	record.state = !(misc & PERF_RECORD_MISC_SWITCH_OUT)	    ? OP_STATE_RUNNING
		       : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? OP_STATE_RUNNABLE
								    : OP_STATE_BLOCKED;
	if (in.failed)
		return op_fail(error, EPROTO, "the kernel wrote a record that is too short");
	/* A thread that began during an attach may have each event twice. */
	uint64_t key = (uint64_t)record.tid << 2 | record.state;

	if (key == decoder->buffer->last_switch)
		return 0;
	decoder->buffer->last_switch = key;
	if (perf_must_peek(decoder->perf) &&
	    note_switch(decoder->perf, record.pid, record.tid, record.time,
			record.state == OP_STATE_BLOCKED))
		return op_fail_memory(error);
	return op_queue_push(decoder->queue, &record, error);
}

int perf_find_sleepers(struct perf_source *perf, struct op_error *error)
{
	OP_GUARD(op_ids_free) struct op_ids tids = { 0 };
	uint32_t pid = (uint32_t)perf->config.pid;

	if (perf->config.wall)
		op_list_threads(pid, &tids);
	op_vec_each(tid, &tids)
		if (note_switch(perf, pid, *tid, 0, true))
			return op_fail_memory(error);
	return 0;
}

int perf_peek(struct perf_source *perf, struct op_queue *queue, struct op_error *error)
{
	op_map_each(slot, &perf->switched) {
		if (!(slot->number & 1))
			continue;
		/* The others stay for the next time, when the queue has been emptied. */
		if (queue->bytes > MAX_QUEUED_BYTES)
			return 0;
		slot->number--;
		if (op_peek_at_thread((uint32_t)(slot->key >> 32), (uint32_t)slot->key, queue,
				      error))
			return -1;
	}
	op_map_free(&perf->switched);
	return 0;
}
