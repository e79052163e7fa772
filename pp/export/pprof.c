// SPDX-License-Identifier: GPL-2.0-or-later
/* The fields have the names and numbers of pprof's profile.proto. */
#include <string.h>

#include "libop/image/identity.h"
#include "pp/export/export.h"
#include "pp/export/mappings.h"
#include "pp/export/protobuf.h"
#include "pp/export/words.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,

	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_STR = 2,
	LABEL_NUM = 3,
	LABEL_NUM_UNIT = 4,

	MAPPING_ID = 1,
	MAPPING_MEMORY_START = 2,
	MAPPING_MEMORY_LIMIT = 3,
	MAPPING_FILE_OFFSET = 4,
	MAPPING_FILENAME = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILENAMES = 8,
	MAPPING_HAS_LINE_NUMBERS = 9,
	MAPPING_HAS_INLINE_FRAMES = 10,

	LOCATION_ID = 1,
	LOCATION_MAPPING_ID = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
	LOCATION_IS_FOLDED = 5,

	LINE_FUNCTION_ID = 1,
	LINE_LINE = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILENAME = 4,
	FUNCTION_START_LINE = 5,
};

/* An address with the functions that are inlined there, or a marker. */
struct location {
	const struct pp_call *innermost;
	uint32_t mapping; /* 0 for a marker */
};

struct writer {
	const struct pp_export *export;
	const struct pp_profile *profile;
	struct pp_proto_file file;
	struct op_buf part, detail; /* a field of the profile, and a field of that */
	bool failed;		    /* for lack of memory, which is checked at the end */

	struct op_pool strings; /* an index in the table is an ID less 1 */
	struct op_map known;	/* those IDs, by the address of a text or symbol */
	struct op_pool functions;
	struct pp_mappings mappings;
	OP_VEC(struct location) locations;
	struct op_map location_ids; /* by innermost frame */
};

static void writer_free(struct writer *writer)
{
	pp_proto_free(&writer->file);
	op_buf_free(&writer->part);
	op_buf_free(&writer->detail);
	op_pool_free(&writer->strings);
	op_map_free(&writer->known);
	op_pool_free(&writer->functions);
	pp_mappings_free(&writer->mappings);
	op_vec_free(&writer->locations);
	op_map_free(&writer->location_ids);
}

static uint64_t index_of(struct writer *writer, uint64_t id)
{
	writer->failed |= !id;
	return id ? id - 1 : 0;
}

/* The text may be NULL. It must not change or move while the writer lasts. */
static uint64_t string(struct writer *writer, const char *text)
{
	struct op_map_slot *slot = op_map_put(&writer->known, (uintptr_t)text);

	if (slot && !slot->number)
		slot->number = pp_word(&writer->strings, text ?: "");
	return index_of(writer, slot ? slot->number : 0);
}

static uint64_t function_name(struct writer *writer, const struct pp_symbol *symbol)
{
	struct op_map_slot *slot = op_map_put(&writer->known, (uintptr_t)symbol);

	if (slot && !slot->number)
		slot->number = pp_function_word(&writer->strings, symbol, "");
	return index_of(writer, slot ? slot->number : 0);
}

static void put_part(struct writer *writer, unsigned field)
{
	pp_proto_nest(&writer->file.message, field, &writer->part);
	writer->failed |= pp_proto_drain(&writer->file) != 0;
}

static void put_type(struct writer *writer, unsigned field, uint32_t word, bool is_time)
{
	pp_proto_number(&writer->part, VALUE_TYPE_TYPE, index_of(writer, word));
	pp_proto_number(&writer->part, VALUE_TYPE_UNIT,
			string(writer, is_time ? "nanoseconds" : "count"));
	put_part(writer, field);
}

static void put_types(struct writer *writer)
{
	const struct pp_profile *profile = writer->profile;
	const struct op_event *first = profile->classes.at->event;
	struct pp_columns columns[PP_MAX_CLASSES] = { 0 };

	writer->failed |= pp_name_columns(&writer->strings, profile, false, columns) != 0;
	for (size_t i = 0; i < profile->classes.len; i++) {
		put_type(writer, PROFILE_SAMPLE_TYPE, columns[i].count, false);
		put_type(writer, PROFILE_SAMPLE_TYPE, columns[i].weight,
			 profile->classes.at[i].event->flags & OP_EVENT_NANOSECONDS);
	}
	put_type(writer, PROFILE_PERIOD_TYPE, columns->weight, first->flags & OP_EVENT_NANOSECONDS);
	pp_proto_number(&writer->file.message, PROFILE_PERIOD,
			first->period <= INT64_MAX ? first->period : 0);
	pp_proto_number(&writer->file.message, PROFILE_DEFAULT_SAMPLE_TYPE,
			index_of(writer, columns->weight));
}

static void put_times(struct writer *writer)
{
	uint64_t first = UINT64_MAX, last = 0;

	op_vec_each(entry, &writer->profile->entries) {
		first = OP_MIN(first, entry->first_time ?: UINT64_MAX);
		last = OP_MAX(last, entry->last_time);
	}
	if (first > last || last > INT64_MAX)
		return;
	pp_proto_number(&writer->file.message, PROFILE_TIME_NANOS, first);
	pp_proto_number(&writer->file.message, PROFILE_DURATION_NANOS, last - first);
}

static void put_comments(struct writer *writer, const struct op_list *remarks)
{
	op_vec_each(remark, remarks)
		op_buf_varint(&writer->part, string(writer, *remark));
	if (remarks->len)
		put_part(writer, PROFILE_COMMENT);
}

static uint64_t program_samples(const struct pp_profile *profile, struct op_map *sums,
				const struct pp_entry *entry)
{
	uint32_t program = pp_entry_process(profile, entry)->program;
	struct op_map_slot *slot = program ? op_map_put(sums, program) : NULL;

	if (!slot)
		return 0;
	slot->number = op_add_saturated(slot->number, entry->tally.count);
	return slot->number;
}

/* pprof calls the profile after its first mapping, and gives it the binary on its command line. */
static void map_main_program(struct writer *writer)
{
	const struct pp_profile *profile = writer->profile;
	op_auto_map struct op_map sums = { 0 };
	struct pp_entry nowhere = { 0 };
	const struct pp_entry *site = &nowhere;
	uint64_t most = 0;

	op_vec_each(entry, &profile->entries) {
		uint64_t sum = program_samples(profile, &sums, entry);

		if (sum > most)
			nowhere.image =
				&profile->images.at[pp_entry_process(profile, entry)->program];
		most = OP_MAX(most, sum);
	}
	op_vec_each(entry, &profile->entries)
		if (site == &nowhere && entry->image == nowhere.image)
			site = entry;
	if (nowhere.image)
		writer->failed |= !pp_mappings_add(&writer->mappings, site);
}

static uint64_t location_id(struct writer *writer, const struct pp_call *call)
{
	struct op_map_slot *slot = op_map_put(&writer->location_ids, (uintptr_t)call->frame);
	struct location new = { .innermost = call };

	if (slot && slot->number)
		return slot->number;
	if (call->site)
		new.mapping = pp_mappings_add(&writer->mappings, call->site);
	if (!slot || (call->site && !new.mapping) || op_vec_push(&writer->locations, new)) {
		writer->failed = true;
		return 0;
	}
	slot->number = writer->locations.len;
	return slot->number;
}

/* An outer frame is part of its address's location, and a thread's state is a label. */
static bool begins_location(const struct pp_stacks *stacks, const struct pp_call *call)
{
	if (call->site)
		return call->frame == call->site->frame;
	return call->frame != &stacks->markers[PP_MARKER_RUNNABLE] &&
	       call->frame != &stacks->markers[PP_MARKER_BLOCKED];
}

static void add_text_label(struct writer *writer, const char *key, const char *text)
{
	if (!*text)
		return;
	pp_proto_number(&writer->detail, LABEL_KEY, string(writer, key));
	pp_proto_number(&writer->detail, LABEL_STR, string(writer, text));
	pp_proto_nest(&writer->part, SAMPLE_LABEL, &writer->detail);
}

/* pprof drops a 0 that has no unit. This is the unit that it would assume. */
static void add_number_label(struct writer *writer, const char *key, uint64_t number)
{
	pp_proto_number(&writer->detail, LABEL_KEY, string(writer, key));
	pp_proto_number(&writer->detail, LABEL_NUM, number);
	pp_proto_number(&writer->detail, LABEL_NUM_UNIT, string(writer, key));
	pp_proto_nest(&writer->part, SAMPLE_LABEL, &writer->detail);
}

static void add_labels(struct writer *writer, const struct pp_entry *entry)
{
	const struct pp_profile *profile = writer->profile;
	const struct op_process *process = pp_entry_process(profile, entry);
	const struct op_thread *thread =
		op_catalog_thread(&profile->reader.catalog, entry->place.thread);

	if (thread->process)
		add_number_label(writer, "pid", process->pid);
	add_number_label(writer, "tid", thread->tid);
	if (entry->place.cpu != OP_NO_CPU)
		add_number_label(writer, "cpu", entry->place.cpu);
	add_text_label(writer, "comm", thread->name);
	if (*thread->cgroup)
		add_text_label(writer, "cgroup", thread->cgroup);
	if (process->program)
		add_text_label(writer, "program", profile->images.at[process->program].name);
	add_text_label(writer, "state", pp_state_name(entry->place.state));
}

static void put_sample(struct writer *writer, const struct pp_trace *trace)
{
	const struct pp_stacks *stacks = writer->profile->stacks;
	const struct pp_node *nodes = stacks->tree.nodes.at;

	for (uint32_t node = trace->node; node; node = nodes[node].parent) {
		const struct pp_call *call = &stacks->calls.at[nodes[node].label];

		if (begins_location(stacks, call))
			op_buf_varint(&writer->detail, location_id(writer, call));
	}
	pp_proto_nest(&writer->part, SAMPLE_LOCATION_ID, &writer->detail);
	for (size_t i = 0; i < writer->profile->classes.len; i++) {
		op_buf_varint(&writer->detail, i == trace->entry->class ? trace->tally.count : 0);
		op_buf_varint(&writer->detail, i == trace->entry->class ? trace->tally.weight : 0);
	}
	pp_proto_nest(&writer->part, SAMPLE_VALUE, &writer->detail);
	add_labels(writer, trace->entry);
	put_part(writer, PROFILE_SAMPLE);
}

static const char *build_id_of(const struct op_image *image)
{
	if (image->kind == OP_IMAGE_JIT || !op_starts_with(image->identity, OP_BUILD_ID_PREFIX))
		return NULL;
	return image->identity + strlen(OP_BUILD_ID_PREFIX);
}

static void put_mapping(struct writer *writer, uint64_t id)
{
	const struct pp_mapping *mapping = &writer->mappings.all.at[id - 1];
	const struct pp_image *image = mapping->image;
	struct op_buf *part = &writer->part;
	/* pprof would open anything that looks like a path, and knows perf's name for this. */
	bool kallsyms = image->stored->kind == OP_IMAGE_KERNEL && !image->file;

	pp_proto_number(part, MAPPING_ID, id);
	pp_proto_number(part, MAPPING_MEMORY_START, mapping->first + mapping->shift);
	pp_proto_number(part, MAPPING_MEMORY_LIMIT,
			op_add_saturated(mapping->last + mapping->shift, 1));
	pp_proto_number(part, MAPPING_FILE_OFFSET, mapping->file_offset);
	pp_proto_number(part, MAPPING_FILENAME,
			string(writer, kallsyms ? "[kernel.kallsyms]" : image->name));
	pp_proto_number(part, MAPPING_BUILD_ID, string(writer, build_id_of(image->stored)));
	/* Otherwise pprof would take names from the file at that path, which may be another build.
	 */
	pp_proto_number(part, MAPPING_HAS_FUNCTIONS, true);
	pp_proto_number(part, MAPPING_HAS_FILENAMES, mapping->has_lines);
	pp_proto_number(part, MAPPING_HAS_LINE_NUMBERS, mapping->has_lines);
	pp_proto_number(part, MAPPING_HAS_INLINE_FRAMES,
			mapping->has_lines && writer->export->inlines);
	put_part(writer, PROFILE_MAPPING);
}

/*
 * A line takes its file from its function, so a function is written once for each of its files. It
 * has no system name, since pprof would then shorten the name and so merge overloads.
 */
static uint32_t put_function(struct writer *writer, const struct pp_frame *frame)
{
	const struct op_location *opening = &frame->symbol->opening;
	uint64_t name = function_name(writer, frame->symbol);
	uint64_t file = string(writer, frame->location.file);
	uint64_t key[] = { name, file, opening->file == frame->location.file ? opening->line : 0 };
	size_t known = writer->functions.entries.len;
	uint32_t id = op_pool_add(&writer->functions, key, sizeof(key));

	writer->failed |= !id;
	if (id <= known)
		return id;
	pp_proto_number(&writer->detail, FUNCTION_ID, id);
	pp_proto_number(&writer->detail, FUNCTION_NAME, name);
	pp_proto_number(&writer->detail, FUNCTION_FILENAME, file);
	pp_proto_number(&writer->detail, FUNCTION_START_LINE, key[2]);
	pp_proto_nest(&writer->file.message, PROFILE_FUNCTION, &writer->detail);
	return id;
}

static void put_location(struct writer *writer, uint64_t id)
{
	const struct location *location = &writer->locations.at[id - 1];
	const struct pp_call *call = location->innermost;

	pp_proto_number(&writer->part, LOCATION_ID, id);
	pp_proto_number(&writer->part, LOCATION_MAPPING_ID, location->mapping);
	if (location->mapping)
		pp_proto_number(&writer->part, LOCATION_ADDRESS,
				call->site->vma +
					writer->mappings.all.at[location->mapping - 1].shift);
	for (const struct pp_frame *frame = call->frame; frame; frame = frame->outer) {
		uint32_t function = put_function(writer, frame);

		pp_proto_number(&writer->detail, LINE_FUNCTION_ID, function);
		pp_proto_number(&writer->detail, LINE_LINE, frame->location.line);
		pp_proto_nest(&writer->part, LOCATION_LINE, &writer->detail);
		pp_proto_number(&writer->part, LOCATION_IS_FOLDED, frame->symbol->twin != NULL);
	}
	put_part(writer, PROFILE_LOCATION);
}

static void put_strings(struct writer *writer)
{
	op_vec_each(entry, &writer->strings.entries) {
		pp_proto_bytes(&writer->file.message, PROFILE_STRING_TABLE, entry->bytes,
			       entry->size);
		writer->failed |= pp_proto_drain(&writer->file) != 0;
	}
}

static int refuse_overflow(const struct pp_profile *profile, struct op_error *error)
{
	for (size_t i = 0; i < profile->classes.len; i++) {
		const struct pp_tally *total = &profile->stacks->total[i];

		if (OP_MAX(total->count, total->weight) > INT64_MAX)
			return op_fail(error, EOVERFLOW,
				       "the samples of %s add up to more than pprof can count; "
				       "select fewer, or use --format=callgrind",
				       profile->classes.at[i].event->name);
	}
	return 0;
}

int pp_export_pprof(const struct pp_export *export, struct op_error *error)
{
	const struct pp_profile *profile = export->profile;
	OP_GUARD(writer_free) struct writer writer = { export, profile, .file.out = export->out };

	if (refuse_overflow(profile, error))
		return -1;
	string(&writer, ""); /* it must be the first */
	put_types(&writer);
	put_times(&writer);
	put_comments(&writer, export->notices);
	map_main_program(&writer);
	op_vec_each(trace, &profile->traces.all)
		if (trace->entry && trace->node && !writer.failed && !ferror(export->out))
			put_sample(&writer, trace);
	pp_mappings_place(&writer.mappings);
	for (uint64_t id = 1; id <= writer.mappings.all.len; id++)
		put_mapping(&writer, id);
	for (uint64_t id = 1; id <= writer.locations.len; id++)
		put_location(&writer, id);
	put_strings(&writer);
	return writer.failed || pp_proto_finish(&writer.file) ? op_fail_memory(error) : 0;
}
