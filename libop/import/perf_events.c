// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/import/perf_data.h"

enum {
	MAX_EVENTS = 1 << 14,
	MAX_IDS = 1 << 22,
	MAX_NAME = 256,
	NO_PLACE = -1,
};

static int count_of(uint64_t fields)
{
	return __builtin_popcountll(fields);
}

/* How many words precede the ID in a sample. */
static int place_in_sample(uint64_t type)
{
	if (type & PERF_SAMPLE_IDENTIFIER)
		return 0;
	if (!(type & PERF_SAMPLE_ID))
		return NO_PLACE;
	return count_of(type &
			(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
}

/* How many words follow the ID in another record. */
static int place_in_trailer(uint64_t type)
{
	if (type & PERF_SAMPLE_IDENTIFIER)
		return 0;
	return type & PERF_SAMPLE_ID ? count_of(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU))
				     : NO_PLACE;
}

/* A record's layout depends on its event, so the ID must have one place in all of them. */
static bool can_be_told_apart(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return place_in_sample(a->sample_type) != NO_PLACE &&
	       place_in_sample(a->sample_type) == place_in_sample(b->sample_type) &&
	       place_in_trailer(a->sample_type) == place_in_trailer(b->sample_type);
}

int perfdata_add_event(struct perfdata *perf, struct op_cursor attr, struct op_cursor ids,
		       struct op_error *error)
{
	struct perfdata_events *events = &perf->events;
	struct perfdata_event event = { 0 };

	if (attr.left < PERF_ATTR_SIZE_VER0)
		return perfdata_damaged(perf, "an event's description is malformed", error);
	memcpy(&event.attr, attr.at, OP_MIN(attr.left, sizeof(event.attr)));
	if (events->stored.len)
		return op_fail(error, EINVAL,
			       "%s describes an event after its first samples. If it is several "
			       "recordings, import each with --append.",
			       perf->import->input->name);
	if (events->all.len == MAX_EVENTS ||
	    events->by_id.len + ids.left / sizeof(uint64_t) > MAX_IDS)
		return perfdata_damaged(perf, "it has more than 16384 events or 4194304 IDs",
					error);
	if (events->all.len && !can_be_told_apart(&events->all.at->attr, &event.attr))
		return perfdata_damaged(perf, "its records do not say which event they are of",
					error);
	while (ids.left >= sizeof(uint64_t)) {
		size_t known = events->by_id.len;
		struct op_map_slot *slot = op_map_put(&events->by_id, op_cursor_u64(&ids));

		if (!slot)
			return op_fail_memory(error);
		/* Otherwise the limit would not bound the time that many events take. */
		if (events->by_id.len == known)
			return perfdata_damaged(perf, "two of its events have one ID", error);
		slot->number = events->all.len;
	}
	events->tell_execs |= event.attr.comm_exec;
	return op_vec_push(&events->all, event) ? op_fail_memory(error) : 0;
}

struct perfdata_event *perfdata_event_by_id(const struct perfdata *perf, uint64_t id)
{
	const struct perfdata_events *events = &perf->events;

	/* The records that perf makes up have the ID 0. */
	if (events->all.len <= 1 || !id)
		return events->all.at;
	const struct op_map_slot *slot = op_map_find(&events->by_id, id);

	return slot ? &events->all.at[slot->number] : NULL;
}

const struct perfdata_event *perfdata_event_of_sample(const struct perfdata *perf,
						      struct op_cursor body)
{
	if (perf->events.all.len <= 1)
		return perf->events.all.at;
	op_cursor_take(&body, (size_t)place_in_sample(perf->events.all.at->attr.sample_type) *
				      sizeof(uint64_t));
	return perfdata_event_by_id(perf, op_cursor_u64(&body));
}

static uint64_t word_from_end(struct op_cursor body, int words_after)
{
	op_cursor_take(&body, body.left - (size_t)(words_after + 1) * sizeof(uint64_t));
	return op_cursor_u64(&body);
}

uint64_t perfdata_time_of(const struct perfdata *perf, struct op_cursor body)
{
	const struct perfdata_event *event = perf->events.all.at;

	if (!event || !event->attr.sample_id_all)
		return 0;
	if (perf->events.all.len > 1)
		event = perfdata_event_by_id(
				perf,
				word_from_end(body, place_in_trailer(event->attr.sample_type)))
				?: event;
	uint64_t type = event->attr.sample_type;
	uint64_t time =
		word_from_end(body, count_of(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
						     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)));

	return type & PERF_SAMPLE_TIME && time != UINT64_MAX ? time : 0;
}

/* For a file that has lost its features. The names are perf's, in the order of their numbers. */
static void make_up_name(const struct perf_event_attr *attr, struct op_buf *name)
{
	static const char *const hardware[] = { "cycles",
						"instructions",
						"cache-references",
						"cache-misses",
						"branches",
						"branch-misses",
						"bus-cycles",
						"stalled-cycles-frontend",
						"stalled-cycles-backend",
						"ref-cycles" };
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches"
	};
	uint64_t config = attr->config, pmu = config >> 32, code = (uint32_t)config;

	if (attr->type == PERF_TYPE_HARDWARE && code < OP_COUNT(hardware) && pmu)
		op_buf_printf(name, "pmu%" PRIu64 "/%s/", pmu, hardware[code]);
	else if (attr->type == PERF_TYPE_HARDWARE && config < OP_COUNT(hardware))
		op_buf_printf(name, "%s", hardware[config]);
	else if (attr->type == PERF_TYPE_SOFTWARE && config < OP_COUNT(software))
		op_buf_printf(name, "%s", software[config]);
	else if (attr->type == PERF_TYPE_TRACEPOINT)
		op_buf_printf(name, "tracepoint/%" PRIu64 "/", config);
	else
		op_buf_printf(name, "pmu%" PRIu32 "/0x%" PRIx64 "/", attr->type, config);
	if (attr->exclude_kernel != attr->exclude_user)
		op_buf_printf(name, attr->exclude_kernel ? ":u" : ":k");
}

/* Reports would add up events of one name. NULL without memory. */
static const char *name_event(struct perfdata *perf, const struct perfdata_event *event,
			      struct op_map *uses)
{
	op_auto_buf struct op_buf name = { 0 };

	if (event->name)
		op_buf_printf(&name, "%.*s", MAX_NAME, event->name);
	else
		make_up_name(&event->attr, &name);
	struct op_map_slot *slot = op_map_put(uses, op_hash_text(0, op_buf_text(&name)));

	if (slot && slot->number++)
		op_buf_printf(&name, "#%" PRIu64, slot->number);
	return slot && !name.failed ? op_pool_string(&perf->strings, op_buf_text(&name)) : NULL;
}

static bool describe(struct perfdata *perf, const struct perf_event_attr *attr,
		     struct op_event *event)
{
	bool clock = attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
	uint64_t rate = attr->sample_period;
	char text[96] = "Recorded by perf";

	if (!rate)
		snprintf(text, sizeof(text), "Read by perf at each sample of its group's leader");
	else if (attr->freq)
		snprintf(text, sizeof(text), "Recorded by perf at %" PRIu64 " Hz%s", rate,
			 clock ? "" : ", with a varying period");
	/* The kernel turns a clock's frequency into a fixed period. */
	event->count = !attr->freq ? rate : clock && rate ? OP_SECOND / rate : 0;
	event->period = event->count ?: 1;
	event->flags = (attr->exclude_kernel ? 0 : OP_EVENT_KERNEL) |
		       (attr->exclude_user ? 0 : OP_EVENT_USER) |
		       (clock ? OP_EVENT_NANOSECONDS : 0);
	event->description = op_pool_string(&perf->strings, text);
	return event->description;
}

int perfdata_describe_events(struct perfdata *perf)
{
	op_auto_map struct op_map uses = { 0 };

	op_vec_each(event, &perf->events.all) {
		struct op_event stored = { .name = name_event(perf, event, &uses) };

		if (!stored.name || !describe(perf, &event->attr, &stored) ||
		    op_vec_push(&perf->events.stored, stored))
			return -1;
	}
	return 0;
}
