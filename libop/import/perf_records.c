// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "libop/import/perf_data.h"

#define MISC_MMAP_BUILD_ID (1 << 14)
#define MISC_LOST_TO_FILTER (1 << 15)

enum {
	BUILD_ID_SIZE = 20,
	UPDATE_OF_NAME = 2,
	MAX_SKIPPED_TYPES = 16,
};

static int push(struct perfdata *perf, struct op_record *made, const struct perfdata_record *record,
		struct op_cursor in, struct op_error *error)
{
	if (in.failed) {
		perf->counts.malformed++;
		return 0;
	}
	made->time = perfdata_time_of(perf, record->body);
	return perfdata_push(perf, made, error);
}

/* What the second kind of mapping has before its path. */
static void take_file(const struct perfdata_record *record, struct op_cursor *in,
		      struct op_map_record *map, struct op_identity *identity)
{
	if (record->misc & MISC_MMAP_BUILD_ID) {
		size_t size = op_cursor_u32(in) & 0xff;
		const uint8_t *id = op_cursor_take(in, BUILD_ID_SIZE);

		if (!in->failed && size <= BUILD_ID_SIZE &&
		    op_identity_from_build_id(identity, id, size))
			map->identity = identity->text;
	} else {
		uint32_t major = op_cursor_u32(in), minor = op_cursor_u32(in);

		map->device = makedev(major, minor);
		map->inode = op_cursor_u64(in);
		map->generation = op_cursor_u64(in);
	}
	op_cursor_u64(in); /* protection and flags */
}

static int take_map(struct perfdata *perf, const struct perfdata_record *record,
		    struct op_error *error)
{
	struct op_cursor in = record->body;
	struct op_record made = { .type = OP_RECORD_MAP, .pid = op_cursor_u32(&in) };
	struct op_map_record *map = &made.map;
	struct op_identity identity;
	unsigned mode = perfdata_mode(record);

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;
	made.tid = op_cursor_u32(&in);
	*map = (struct op_map_record){ .start = op_cursor_u64(&in) };
	map->size = op_cursor_u64(&in);
	map->offset = op_cursor_u64(&in);
	if (record->type == PERF_RECORD_MMAP2)
		take_file(record, &in, map, &identity);
	map->path = op_cursor_string(&in);
	if (mode != PERF_RECORD_MISC_KERNEL || in.failed)
		return push(perf, &made, record, in, error);

	bool core = op_starts_with(map->path, PERFDATA_KERNEL_NAME);

	if (map->identity &&
	    perfdata_add_build(perf, core ? PERFDATA_KERNEL_NAME : map->path, map->identity, error))
		return -1;
	if (core)
		return perfdata_map_kernel(perf, map) ? op_fail_memory(error)
						      : perfdata_check_kallsyms(perf, error);
	made.type = OP_RECORD_CODE_ADDED;
	return push(perf, &made, record, in, error);
}

static int take_name(struct perfdata *perf, const struct perfdata_record *record,
		     struct op_error *error)
{
	struct op_cursor in = record->body;
	struct op_record made = { .pid = op_cursor_u32(&in) };

	made.tid = op_cursor_u32(&in);
	op_copy_text(made.name, sizeof(made.name), op_cursor_string(&in));
	/* What perf has found in /proc has no time. */
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		made.type = OP_RECORD_EXEC;
	else
		made.type = perfdata_time_of(perf, record->body) ? OP_RECORD_NAME : OP_RECORD_FOUND;
	return push(perf, &made, record, in, error);
}

static int take_task(struct perfdata *perf, const struct perfdata_record *record,
		     struct op_error *error)
{
	struct op_cursor in = record->body;
	struct op_record made = { .pid = op_cursor_u32(&in) };

	made.type = record->type == PERF_RECORD_FORK ? OP_RECORD_FORK : OP_RECORD_EXIT;
	made.parent.pid = op_cursor_u32(&in);
	made.tid = op_cursor_u32(&in);
	made.parent.tid = op_cursor_u32(&in);
	uint64_t time = op_cursor_u64(&in);

	/* perf makes up a fork for each task that it finds, whose own name and mappings follow. */
	if (made.type == OP_RECORD_FORK && !in.failed &&
	    (!time || record->misc & PERF_RECORD_MISC_FORK_EXEC))
		return 0;
	return push(perf, &made, record, in, error);
}

static int take_kernel_code(struct perfdata *perf, const struct perfdata_record *record,
			    struct op_error *error)
{
	struct op_cursor in = record->body;
	struct op_record made = { .map = { .start = op_cursor_u64(&in) } };

	made.map.size = op_cursor_u32(&in);
	op_cursor_u16(&in); /* its kind */
	made.type = op_cursor_u16(&in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
			    ? OP_RECORD_CODE_REMOVED
			    : OP_RECORD_CODE_ADDED;
	made.map.path = op_cursor_string(&in);
	return push(perf, &made, record, in, error);
}

static void count_loss(struct perfdata *perf, const struct perfdata_record *record)
{
	struct perfdata_counts *counts = &perf->counts;
	struct op_cursor in = record->body;
	uint64_t *sum = &counts->losses[OP_LOSS_HARDWARE];

	if (record->type == PERF_RECORD_LOST) {
		op_cursor_u64(&in); /* the ID of the event that came next */
		sum = &counts->losses[OP_LOSS_BUFFER];
	} else if (record->misc & MISC_LOST_TO_FILTER) {
		sum = &counts->filtered;
	} else if (!perfdata_time_of(perf, record->body)) {
		sum = &counts->lost_by_counters;
	}
	*sum = op_add_saturated(*sum, op_cursor_u64(&in));
	counts->malformed += in.failed;
}

static int take_attr(struct perfdata *perf, struct op_cursor in, struct op_error *error)
{
	struct op_cursor head = in;

	op_cursor_u32(&head); /* the event's type; the size of its attributes follows */
	struct op_cursor attr = op_cursor_part(&in, op_cursor_u32(&head) ?: PERF_ATTR_SIZE_VER0);

	return perfdata_add_event(perf, attr, in, error);
}

static int take_update(struct perfdata *perf, struct op_cursor in, struct op_error *error)
{
	uint64_t kind = op_cursor_u64(&in);
	struct perfdata_event *event = perfdata_event_by_id(perf, op_cursor_u64(&in));
	const char *name = op_cursor_string(&in);

	if (kind != UPDATE_OF_NAME || !event || event->name || !*name)
		return 0;
	event->name = op_pool_string(&perf->strings, name);
	return event->name ? 0 : op_fail_memory(error);
}

/* What a profile lacks without the records of a type; NULL if nothing. */
static const char *meaning_of(uint64_t type)
{
	switch (type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return "context switches";
	case PERFDATA_CALLCHAIN_DEFERRED:
		return "deferred call chains";
	case PERFDATA_AUXTRACE:
		return "hardware traces";
	case 0:
	case PERFDATA_COMPRESSED: /* within another */
	case PERFDATA_COMPRESSED2:
		return "unknown";
	default:
		return type < PERFDATA_CALLCHAIN_DEFERRED ||
				       (type >= PERFDATA_ATTR && type <= PERFDATA_LAST_KNOWN)
			       ? NULL
			       : "unknown";
	}
}

static int count_skipped(struct perfdata *perf, uint64_t type, struct op_error *error)
{
	struct op_map *skipped = &perf->counts.skipped;

	if (!meaning_of(type))
		return 0;
	if (skipped->len >= MAX_SKIPPED_TYPES && !op_map_find(skipped, type))
		type = UINT64_MAX;
	struct op_map_slot *slot = op_map_put(skipped, type);

	if (!slot)
		return op_fail_memory(error);
	slot->number++;
	return 0;
}

static int compare_types(const void *left, const void *right)
{
	return OP_COMPARE(((const struct op_map_slot *)left)->key,
			  ((const struct op_map_slot *)right)->key);
}

void perfdata_note_skipped(struct perfdata *perf)
{
	struct op_map_slot types[MAX_SKIPPED_TYPES + 1];
	op_auto_buf struct op_buf text = { 0 };
	size_t count = 0;

	op_map_each(slot, &perf->counts.skipped)
		types[count++] = *slot;
	qsort(types, count, sizeof(*types), compare_types);
	for (size_t i = 0; i < count; i++) {
		op_buf_printf(&text, "%s%" PRIu64 " of ", i ? ", " : "", types[i].number);
		if (types[i].key == UINT64_MAX)
			op_buf_printf(&text, "further types");
		else
			op_buf_printf(&text, "type %" PRIu64 " (%s)", types[i].key,
				      meaning_of(types[i].key));
	}
	if (perf->counts.malformed)
		op_buf_printf(&text, "%s%" PRIu64 " malformed", count ? ", " : "",
			      perf->counts.malformed);
	if (text.len)
		op_import_note(perf->import, "some of perf's records were not imported: %s.",
			       op_buf_text(&text));
}

int perfdata_take_record(struct perfdata *perf, const struct perfdata_record *record,
			 struct op_error *error)
{
	struct op_cursor in = record->body;
	uint64_t feature;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return perfdata_take_sample(perf, record, error);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return take_map(perf, record, error);
	case PERF_RECORD_COMM:
		return take_name(perf, record, error);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return take_task(perf, record, error);
	case PERF_RECORD_KSYMBOL:
		return take_kernel_code(perf, record, error);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		count_loss(perf, record);
		return 0;
	case PERF_RECORD_THROTTLE:
		perf->counts.losses[OP_LOSS_THROTTLED]++;
		return 0;
	case PERFDATA_FINISHED_ROUND:
		return perfdata_end_round(perf, error);
	case PERFDATA_ATTR:
		return perf->piped ? take_attr(perf, in, error) : 0;
	case PERFDATA_EVENT_UPDATE:
		return take_update(perf, in, error);
	case PERFDATA_BUILD_ID:
		return perfdata_take_build_id(perf, record, error);
	case PERFDATA_FEATURE:
		feature = op_cursor_u64(&in);
		return perfdata_take_feature(perf, feature, in, error);
	default:
		return count_skipped(perf, record->type, error);
	}
}
