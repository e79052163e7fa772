// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/perf.h"
#include "libop/base/text.h"
#include "libop/image/identity.h"

enum {
	KERNEL_BUILD_ID_SIZE = 20
};

/* A thread that began during an attach may have each event twice: the first to speak counts. */
static bool is_duplicate(struct perf_source *perf, const struct perf_stream *stream, uint32_t tid)
{
	if (!perf->overlapping || stream->role == PERF_JITTERED_TIMER)
		return false;
	struct op_map_slot *owner =
		op_map_put(&perf->owners, perf_place_key(tid, stream->buffer->cpu, stream->event));

	if (owner && !owner->number)
		owner->number = stream->id;
	return owner && owner->number != stream->id;
}

static int push_loss(struct perf_decoder *decoder, enum op_loss cause, uint64_t count,
		     struct op_error *error)
{
	struct op_record record = {
		.time = decoder->buffer->last_time,
		.type = OP_RECORD_LOSS,
		.loss = { cause, count },
	};

	return op_queue_push(decoder->queue, &record, error);
}

static int decode_sample(struct perf_decoder *decoder, unsigned mode, struct op_cursor in,
			 struct op_error *error)
{
	struct perf_source *perf = decoder->perf;
	struct perf_stream *stream = op_map_pointer(&perf->streams, op_cursor_u64(&in));
	struct op_record record = { .type = OP_RECORD_SAMPLE };
	struct op_sample_record *sample = &record.sample;
	struct perf_stack stack;

	if (!stream) /* a timer's last word as it was closed; the inherited one has taken over */
		return 0;
	if (!perf_role_has_stacks(stream->role))
		return perf_decode_walked(perf, decoder->buffer, in) ? op_fail_memory(error) : 0;
	sample->address = op_cursor_u64(&in);
	record.pid = op_cursor_u32(&in);
	record.tid = op_cursor_u32(&in);
	record.time = op_cursor_u64(&in);
	uint64_t period = stream->role == PERF_INHERITED_TIMER ? op_cursor_u64(&in) : 0;

	if (op_event_weighs_itself(&perf->config.events.at[stream->event]))
		sample->weight = op_cursor_u64(&in);
	sample->event = stream->event;
	sample->cpu = decoder->buffer->cpu;
	sample->kernel = mode == PERF_RECORD_MISC_KERNEL;
	if (perf->config.stack_depth)
		perf_decode_stack(perf, stream, &in, sample, &stack);
	if (perf->has_cgroups && in.left >= sizeof(sample->cgroup)) /* the last field */
		memcpy(&sample->cgroup, in.at + in.left - sizeof(sample->cgroup),
		       sizeof(sample->cgroup));
	if (in.failed)
		return op_fail(error, EPROTO, "the kernel wrote a sample that is too short");
	/* The last instants of a task that has been reaped. */
	if (record.pid == UINT32_MAX || record.tid == UINT32_MAX)
		record.pid = record.tid = 0;
	if (stream->role == PERF_SWITCH_STACKS) {
		record.type = OP_RECORD_WAIT_STACK;
		return op_queue_push(decoder->queue, &record, error);
	}

	if (!is_duplicate(perf, stream, record.tid))
		sample->count = stream->role == PERF_COUNTER
					? 1
					: perf_timer_sample(perf, stream, &record, period);
	decoder->buffer->last_time = record.time;
	decoder->buffer->taken++;
	decoder->buffer->kept += sample->count;
	if (!sample->count)
		return 0;
	if (!sample->kernel && mode != PERF_RECORD_MISC_USER) /* in a guest or a hypervisor */
		return push_loss(decoder, OP_LOSS_NO_MAPPING, sample->count, error);
	return op_queue_push(decoder->queue, &record, error);
}

static void decode_map(struct op_cursor *in, bool has_build_id, struct op_map_record *map,
		       struct op_identity *identity)
{
	map->start = op_cursor_u64(in);
	map->size = op_cursor_u64(in);
	map->offset = op_cursor_u64(in);
	if (has_build_id) {
		size_t size = op_cursor_u32(in) & 0xff;
		const uint8_t *id = op_cursor_take(in, KERNEL_BUILD_ID_SIZE);

		if (id && size <= KERNEL_BUILD_ID_SIZE &&
		    op_identity_from_build_id(identity, id, size))
			map->identity = identity->text;
	} else {
		op_cursor_u64(in); /* the device */
		map->inode = op_cursor_u64(in);
		map->generation = op_cursor_u64(in);
	}
	op_cursor_u64(in); /* protection and flags */
	map->path = op_cursor_string(in);
}

static int decode_change(struct perf_decoder *decoder, const struct perf_event_header *header,
			 struct op_cursor body, struct op_error *error)
{
	struct op_cursor in = op_cursor_part(&body, body.left - sizeof(uint64_t));
	struct op_record record = { .time = op_cursor_u64(&body), .pid = op_cursor_u32(&in) };
	struct op_identity identity;

	if (header->type == PERF_RECORD_MMAP2) {
		/* Another profiler's event may have left the flag set on a record without one. */
		bool has_build_id = decoder->perf->has_build_ids &&
				    (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);

		record.type = OP_RECORD_MAP;
		record.tid = op_cursor_u32(&in);
		decode_map(&in, has_build_id, &record.map, &identity);
	} else if (header->type == PERF_RECORD_COMM) {
		record.type =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? OP_RECORD_EXEC : OP_RECORD_NAME;
		record.tid = op_cursor_u32(&in);
		op_copy_text(record.name, sizeof(record.name), op_cursor_string(&in));
	} else {
		record.type = header->type == PERF_RECORD_FORK ? OP_RECORD_FORK : OP_RECORD_EXIT;
		record.parent.pid = op_cursor_u32(&in);
		record.tid = op_cursor_u32(&in);
		record.parent.tid = op_cursor_u32(&in);
	}
	if (in.failed)
		return op_fail(error, EPROTO, "the kernel wrote a record that is too short");
	decoder->buffer->last_time = record.time;
	/*
	 * Tasks outside the recorder's PID namespace all have the ID 0, and cannot be told apart.
	 */
	if (!record.pid)
		return 0;
	if (decoder->perf->config.scope != OP_SCOPE_MACHINE) {
		if (record.type == OP_RECORD_FORK)
			perf_parent_forked(decoder->perf, record.parent.tid);
		if (record.type == OP_RECORD_EXIT &&
		    op_vec_push(&decoder->perf->exited, record.tid))
			return op_fail_memory(error);
	}
	return op_queue_push(decoder->queue, &record, error);
}

static int decode_kernel_code(struct perf_decoder *decoder, struct op_cursor body,
			      struct op_error *error)
{
	struct op_cursor in = op_cursor_part(&body, body.left - sizeof(uint64_t));
	struct op_record record = { .time = op_cursor_u64(&body) };

	record.map.start = op_cursor_u64(&in);
	record.map.size = op_cursor_u32(&in);
	op_cursor_u16(&in); /* its kind */
	record.type = op_cursor_u16(&in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
			      ? OP_RECORD_CODE_REMOVED
			      : OP_RECORD_CODE_ADDED;
	record.map.path = op_cursor_string(&in);
	if (in.failed)
		return op_fail(error, EPROTO, "the kernel wrote a record that is too short");
	decoder->buffer->last_time = record.time;
	return decoder->perf->base.reports_kernel_code
		       ? op_queue_push(decoder->queue, &record, error)
		       : 0;
}

static int decode_cgroup(struct perf_decoder *decoder, struct op_cursor body,
			 struct op_error *error)
{
	struct op_cursor in = op_cursor_part(&body, body.left - sizeof(uint64_t));
	struct op_record record = { .time = op_cursor_u64(&body), .type = OP_RECORD_CGROUP };

	record.map.inode = op_cursor_u64(&in);
	record.map.path = op_cursor_string(&in);
	if (in.failed)
		return op_fail(error, EPROTO, "the kernel wrote a record that is too short");
	decoder->buffer->last_time = record.time;
	return op_queue_push(decoder->queue, &record, error);
}

int perf_decode(void *context, const struct perf_event_header *header, struct op_cursor body,
		struct op_error *error)
{
	struct perf_decoder *decoder = context;

	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		return decode_sample(decoder, header->misc & PERF_RECORD_MISC_CPUMODE_MASK, body,
				     error);
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return decode_change(decoder, header, body, error);
	case PERF_RECORD_SWITCH:
		return perf_decode_switch(decoder, header->misc, body, error);
	case PERF_RECORD_KSYMBOL:
		return decode_kernel_code(decoder, body, error);
	case PERF_RECORD_CGROUP:
		return decode_cgroup(decoder, body, error);
	case PERF_RECORD_LOST:
		op_cursor_u64(&body); /* the ID of the event that came next */
		decoder->buffer->lost_announced += op_cursor_u64(&body);
		perf_forget_walked(decoder->buffer);
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		return push_loss(decoder, OP_LOSS_HARDWARE, op_cursor_u64(&body), error);
	case PERF_RECORD_THROTTLE:
		decoder->buffer->last_time = op_cursor_u64(&body);
		return push_loss(decoder, OP_LOSS_THROTTLED, 1, error);
	default:
		return 0;
	}
}
