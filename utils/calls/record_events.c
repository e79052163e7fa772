// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_events.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>

#include "libop/base/clock.h"
#include "libop/base/cursor.h"
#include "libop/event/event.h"

/* An event is written this long after its time at the latest, unless the machine is stalled. */
#define DISORDER (5 * OP_MILLISECOND)

enum {
	BUFFER_SIZE = 512 << 10, /* what an ordinary user may lock for each CPU */
	MAX_EVENT_SIZE = 128,
	MAX_UNTRACED = 20,
	RUNTIME_STARTED = 1 << 16, /* a type of event that is ours */
};

struct record_event {
	uint64_t time, lost;
	uint32_t type, misc, pid, tid;
	char name[16];
};

static size_t mapping_size(void)
{
	return BUFFER_SIZE + (size_t)getpagesize();
}

static int open_buffer(struct record_events *events, pid_t pid, int cpu, bool wants_switches)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.disabled = true,
		.enable_on_exec = true,
		.inherit = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.context_switch = wants_switches,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	op_auto_close int fd = op_perf_open(&attr, pid, cpu);

	if (fd < 0)
		return errno == ENODEV ? 0 : -1;
	void *buffer = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return buffer == MAP_FAILED ? -1 : op_vec_push(&events->buffers, buffer);
}

static void close_buffers(struct record_events *events)
{
	op_vec_each(buffer, &events->buffers)
		munmap(*buffer, mapping_size());
	op_vec_free(&events->buffers);
}

void record_events_open(struct record_events *events, struct op_table_maker *maker,
			struct opc_arena *arena, pid_t pid, bool wants_switches)
{
	events->side = (struct op_calls_side){ .writer = maker->writer,
					       .level = OP_LEVEL_SCHEDULING,
					       .last_stream = &arena->streams };
	events->lost = &arena->lost[OP_LOST_SCHEDULING];
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		if (open_buffer(events, pid, cpu, wants_switches) == 0)
			continue;
		if (wants_switches)
			op_calls_note(
				maker->writer,
				"there are no scheduling events, as perf_event was refused (%s); "
				"they need root or kernel.perf_event_paranoid=2",
				strerror(errno));
		close_buffers(events);
		return;
	}
	events->waits = op_table_define_symbol(maker, OP_CALLS_IS_SCHEDULING, "linux:schedule");
	events->preempted = op_table_define_symbol(maker, OP_CALLS_IS_SCHEDULING,
						   "linux:schedule (pre-empted)");
}

/* The PID, the TID and the time come last. */
static struct record_event decode(const uint8_t *bytes, const struct perf_event_header *header)
{
	struct op_cursor in = op_cursor_over(bytes, header->size);
	struct op_cursor body = op_cursor_part(&in, header->size - 2 * sizeof(uint64_t));
	struct record_event event = { .type = header->type, .misc = header->misc };

	event.pid = op_cursor_u32(&in);
	event.tid = op_cursor_u32(&in);
	event.time = op_cursor_u64(&in);
	op_cursor_take(&body, sizeof(*header));
	if (event.type == PERF_RECORD_LOST) {
		op_cursor_u64(&body);
		event.lost = op_cursor_u64(&body);
	} else if (event.type == PERF_RECORD_COMM) {
		event.pid = op_cursor_u32(&body);
		event.tid = op_cursor_u32(&body);
		op_copy_text(event.name, sizeof(event.name), op_cursor_string(&body));
	}
	return event;
}

static size_t drain(struct record_events *events, struct perf_event_mmap_page *buffer)
{
	const uint8_t *data = (const uint8_t *)buffer + getpagesize();
	uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = buffer->data_tail, former_time = 0;
	struct perf_event_header header;
	uint8_t bytes[MAX_EVENT_SIZE];
	size_t count = 0;

	for (; tail < head; tail += header.size, count++) {
		memcpy(&header, data + tail % BUFFER_SIZE, sizeof(header));
		if (header.size < sizeof(header) + 2 * sizeof(uint64_t) ||
		    header.size > sizeof(bytes))
			break;
		for (size_t i = 0; i < header.size; i += sizeof(uint64_t))
			memcpy(bytes + i, data + (tail + i) % BUFFER_SIZE, sizeof(uint64_t));
		struct record_event event = decode(bytes, &header);

		/* A loss began after the event before it. */
		if (event.type == PERF_RECORD_LOST && former_time)
			event.time = former_time + 1;
		former_time = event.time;
		if (op_vec_push(&events->pending, event))
			events->side.writer->failure = ENOMEM;
	}
	__atomic_store_n(&buffer->data_tail, head, __ATOMIC_RELEASE);
	return count;
}

void record_events_expect(struct record_events *events, uint32_t pid)
{
	struct record_event event = { .time = op_now(), .type = RUNTIME_STARTED, .pid = pid };

	if (events->buffers.len && op_vec_push(&events->pending, event))
		events->side.writer->failure = ENOMEM;
}

static void end_program(struct record_events *events, uint32_t pid)
{
	op_auto_free char *name = op_map_pointer(&events->execs, pid);
	size_t known = events->untraced.entries.len;

	op_map_remove(&events->execs, pid);
	if (name && known < MAX_UNTRACED &&
	    op_pool_add(&events->untraced, name, strlen(name)) > known)
		op_calls_note(events->side.writer,
			      "%s (PID %u) ran untraced: it is static or set-user-ID, or had its "
			      "environment cleared, a network namespace of its own or a low "
			      "\"ulimit -v\"",
			      name, pid);
}

static void rename_task(struct record_events *events, const struct record_event *event)
{
	op_calls_define_numbers(events->side.writer, OP_DEFINE_NAME, event->name,
				strlen(event->name) + 1, event->tid, event->time);
	if (!(event->misc & PERF_RECORD_MISC_COMM_EXEC))
		return;
	end_program(events, event->pid);
	struct op_map_slot *slot = op_map_put(&events->execs, event->pid);

	if (slot)
		slot->pointer = strdup(event->name);
}

static void apply(struct record_events *events, const struct record_event *event)
{
	switch (event->type) {
	case PERF_RECORD_SWITCH:
		if (event->misc & PERF_RECORD_MISC_SWITCH_OUT)
			op_side_call(&events->side, event->tid, event->time,
				     event->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
					     ? events->preempted
					     : events->waits);
		else
			op_side_return(&events->side, event->tid, event->time);
		break;
	case PERF_RECORD_COMM:
		rename_task(events, event);
		break;
	case PERF_RECORD_EXIT:
		op_side_end_task(&events->side, event->tid);
		if (event->tid == event->pid)
			end_program(events, event->pid);
		break;
	case RUNTIME_STARTED:
		free(op_map_pointer(&events->execs, event->pid));
		op_map_remove(&events->execs, event->pid);
		break;
	case PERF_RECORD_LOST:
		__atomic_add_fetch(events->lost, event->lost, __ATOMIC_RELAXED);
		op_side_lose_all(&events->side, event->lost);
		break;
	default:
		break;
	}
}

static int compare_events(const void *left, const void *right)
{
	return OP_COMPARE(((const struct record_event *)left)->time,
			  ((const struct record_event *)right)->time);
}

size_t record_events_collect(struct record_events *events, bool is_last)
{
	uint64_t until = is_last ? UINT64_MAX : op_now() - DISORDER;
	size_t count = 0, done = 0;

	op_vec_each(buffer, &events->buffers)
		count += drain(events, *buffer);
	op_vec_sort(&events->pending, compare_events);
	while (done < events->pending.len && events->pending.at[done].time < until)
		apply(events, &events->pending.at[done++]);
	events->pending.len -= done;
	if (done)
		memmove(events->pending.at, events->pending.at + done,
			events->pending.len * sizeof(*events->pending.at));
	return count;
}

void record_events_close(struct record_events *events)
{
	close_buffers(events);
	op_side_free(&events->side);
	op_vec_free(&events->pending);
	op_map_each(slot, &events->execs)
		free(slot->pointer);
	op_map_free(&events->execs);
	op_pool_free(&events->untraced);
}
