// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/file.h"
#include "libop/import/perf_data.h"

enum {
	PIPE_HEADER_SIZE = 16,
	FILE_HEADER_SIZE = 104,
	SECTION_SIZE = 16, /* an offset and a size */
	MAX_SECTION = 64 << 20,
	CLOCK_DATA_VERSION = 1,
};

enum feature {
	BUILD_IDS = 2,
	HOST = 3,
	RELEASE = 4,
	ARCHITECTURE = 6,
	CPU_COUNT = 7,
	CPU_MODEL = 8,
	COMMAND_LINE = 11,
	EVENT_NAMES = 12,
	SAMPLE_TIMES = 21,
	DIRECTORY = 24,
	CLOCK_DATA = 29,
};

#define WANTED_FEATURES                                                                            \
	(1U << BUILD_IDS | 1U << HOST | 1U << RELEASE | 1U << ARCHITECTURE | 1U << CPU_COUNT |     \
	 1U << CPU_MODEL | 1U << COMMAND_LINE | 1U << EVENT_NAMES | 1U << SAMPLE_TIMES |           \
	 1U << CLOCK_DATA)

struct section {
	uint64_t offset, size;
};

static struct section take_section(struct op_cursor *in)
{
	struct section section = { .offset = op_cursor_u64(in) };

	section.size = op_cursor_u64(in);
	return section;
}

/* Replaces the buffer's contents. Returns 1 if the section is not all in the file. */
static int read_section(struct perfdata *perf, struct section section, struct op_buf *into,
			struct op_error *error)
{
	const struct op_input *input = perf->import->input;

	if (op_add_saturated(section.offset, section.size) > input->size)
		return 1;
	if (section.size > MAX_SECTION)
		return perfdata_damaged(perf, "a part of its header is larger than 64 MiB", error);
	into->len = 0;
	if (!op_buf_reserve(into, section.size + 1))
		return op_fail_memory(error);
	if (op_read_at(input->fd, into->data, section.size, section.offset))
		return op_fail_errno(error, "cannot read %s", input->name);
	into->len = section.size;
	return 0;
}

/* A length, and that many bytes with a NUL among them. */
static const char *take_string(struct op_cursor *in)
{
	struct op_cursor padded = op_cursor_part(in, op_cursor_u32(in));

	return op_cursor_string(&padded);
}

/* These return -1 without memory. A malformed feature says no more than an absent one. */

static int keep_string(struct perfdata *perf, const char *text, const char **kept)
{
	if (!*text)
		return 0;
	*kept = op_pool_string(&perf->strings, text);
	return *kept ? 0 : -1;
}

static int take_command(struct perfdata *perf, struct op_cursor in)
{
	op_auto_buf struct op_buf line = { 0 };

	for (uint32_t left = op_cursor_u32(&in); left && in.left && line.len < OP_MAX_STRING;
	     left--)
		op_buf_printf(&line, line.len ? " %s" : "%s", take_string(&in));
	return keep_string(perf, op_buf_text(&line), &perf->facts.recording.command);
}

static int take_event_names(struct perfdata *perf, struct op_cursor in)
{
	uint32_t count = op_cursor_u32(&in), attr_size = op_cursor_u32(&in);

	for (uint32_t i = 0; i < count && i < perf->events.all.len; i++) {
		op_cursor_take(&in, attr_size);
		uint64_t id_count = op_cursor_u32(&in);
		const char *name = take_string(&in);
		struct op_cursor ids = op_cursor_part(&in, id_count * sizeof(uint64_t));
		struct perfdata_event *event =
			id_count ? perfdata_event_by_id(perf, op_cursor_u64(&ids))
				 : &perf->events.all.at[i];

		if (event && !in.failed && keep_string(perf, name, &event->name))
			return -1;
	}
	return 0;
}

static void take_clock(struct perfdata_facts *facts, struct op_cursor in)
{
	uint32_t version = op_cursor_u32(&in);

	op_cursor_u32(&in); /* which clock it is */
	uint64_t wall_time = op_cursor_u64(&in), own_time = op_cursor_u64(&in);

	facts->has_clock = version == CLOCK_DATA_VERSION && !in.failed;
	facts->recording.clock_offset = facts->has_clock ? wall_time - own_time : 0;
}

static int take_fact(struct perfdata *perf, uint64_t feature, struct op_cursor in)
{
	struct op_recording *recording = &perf->facts.recording;

	switch (feature) {
	case HOST:
		return keep_string(perf, take_string(&in), &recording->host);
	case RELEASE:
		return keep_string(perf, take_string(&in), &recording->kernel_release);
	case ARCHITECTURE:
		return keep_string(perf, take_string(&in), &recording->architecture);
	case CPU_MODEL:
		return keep_string(perf, take_string(&in), &recording->cpu_model);
	case COMMAND_LINE:
		return take_command(perf, in);
	case EVENT_NAMES:
		return take_event_names(perf, in);
	case CPU_COUNT:
		op_cursor_u32(&in); /* those that are present; those online follow */
		recording->cpu_count = op_cursor_u32(&in);
		return 0;
	case SAMPLE_TIMES:
		op_cursor_u64(&in);
		perf->facts.last_time = op_cursor_u64(&in);
		return 0;
	case CLOCK_DATA:
		take_clock(&perf->facts, in);
		return 0;
	default:
		return 0;
	}
}

static int take_build_ids(struct perfdata *perf, struct op_cursor in, struct op_error *error)
{
	while (in.left) {
		struct perfdata_record record = { .type = op_cursor_u32(&in) };

		record.misc = op_cursor_u16(&in);
		record.body =
			op_cursor_part(&in, op_cursor_u16(&in) - sizeof(struct perf_event_header));
		if (perfdata_take_build_id(perf, &record, error))
			return -1;
	}
	return 0;
}

int perfdata_take_feature(struct perfdata *perf, uint64_t feature, struct op_cursor in,
			  struct op_error *error)
{
	if (feature == BUILD_IDS)
		return take_build_ids(perf, in, error);
	/* The segments of one import share their recording. */
	if (perf->import->writer)
		return 0;
	return take_fact(perf, feature, in) ? op_fail_memory(error) : 0;
}

/* After the data comes a section for each bit that is set. Returns 1 if some are cut off. */
static int read_features(struct perfdata *perf, uint32_t bits, struct op_error *error)
{
	op_auto_buf struct op_buf table = { 0 }, bytes = { 0 };
	struct section place = { perf->stream.end,
				 (uint64_t)__builtin_popcount(bits) * SECTION_SIZE };
	int result = read_section(perf, place, &table, error);
	struct op_cursor sections = op_cursor_over(table.data, table.len);

	for (unsigned feature = 0; !result && feature < 32; feature++) {
		if (!(bits >> feature & 1))
			continue;
		place = take_section(&sections);
		if (WANTED_FEATURES >> feature & 1)
			result = read_section(perf, place, &bytes, error)
					 ?: perfdata_take_feature(
						    perf, feature,
						    op_cursor_over(bytes.data, bytes.len), error);
	}
	return result;
}

/* Each entry is an event's attributes, and then the section of its IDs. */
static int read_events(struct perfdata *perf, struct section section, uint64_t entry_size,
		       struct op_error *error)
{
	op_auto_buf struct op_buf entries = { 0 }, ids = { 0 };

	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || !section.size ||
	    section.size % entry_size)
		return perfdata_damaged(perf, "its list of events is malformed", error);
	int result = read_section(perf, section, &entries, error);

	for (struct op_cursor in = op_cursor_over(entries.data, entries.len); !result && in.left;) {
		struct op_cursor attr = op_cursor_part(&in, entry_size - SECTION_SIZE);

		result = read_section(perf, take_section(&in), &ids, error)
				 ?: perfdata_add_event(perf, attr,
						       op_cursor_over(ids.data, ids.len), error);
	}
	return result > 0 ? perfdata_damaged(perf, "it ends within its list of events", error)
			  : result;
}

static int read_file_header(struct perfdata *perf, struct op_error *error)
{
	struct op_input *input = perf->import->input;

	/* The features come last, but the records cannot be understood without them. */
	if (op_input_spool(input, perf->import->dir, error) ||
	    op_input_fill(input, FILE_HEADER_SIZE, error))
		return -1;
	struct op_cursor in = input->rest;

	op_cursor_take(&in, PIPE_HEADER_SIZE);
	uint64_t entry_size = op_cursor_u64(&in);
	struct section events = take_section(&in), data = take_section(&in);

	take_section(&in); /* no longer used */
	uint32_t features = op_cursor_u32(&in);

	if (in.failed || data.offset < FILE_HEADER_SIZE || data.offset > input->size)
		return perfdata_damaged(perf, "it ends before its first record", error);
	if (features >> DIRECTORY & 1)
		return op_fail(
			error, EINVAL,
			"%s is one file of a directory from perf record --threads. Join them "
			"first: perf inject -b -i DIRECTORY | opimport -",
			input->name);
	if (read_events(perf, events, entry_size, error))
		return -1;
	perf->stream.end = data.size ? op_add_saturated(data.offset, data.size) : UINT64_MAX;
	int result = data.size ? read_features(perf, features, error) : 0;

	if (!data.size)
		perf->stream.flaw = "perf did not finish the file";
	else if (result > 0)
		perf->stream.flaw = "the file is cut short";
	return result < 0 || op_input_skip(input, data.offset, error) < 0 ? -1 : 0;
}

int perfdata_read_header(struct perfdata *perf, struct op_error *error)
{
	struct op_input *input = perf->import->input;

	if (op_input_fill(input, PIPE_HEADER_SIZE, error))
		return -1;
	struct op_cursor in = input->rest;

	op_cursor_u64(&in); /* the magic */
	uint64_t size = op_cursor_u64(&in);

	if (size >= FILE_HEADER_SIZE)
		return read_file_header(perf, error);
	if (size != PIPE_HEADER_SIZE)
		return perfdata_damaged(perf, "its header is malformed", error);
	perf->piped = true;
	perf->stream.end = UINT64_MAX;
	op_input_take(input, PIPE_HEADER_SIZE);
	return 0;
}
