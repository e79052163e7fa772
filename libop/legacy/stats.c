// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/legacy/stats.h"

#include <limits.h>

#include "libop/base/file.h"

/* operf's files, and then those that the old daemon copies from its driver. */
static const struct {
	const char *prefix;
	enum op_loss cause;
} counters[] = {
	{ "lost_records_by_kernel", OP_LOSS_BUFFER }, { "lost_samplefile", OP_LOSS_WRITE },
	{ "lost_kernel", OP_LOSS_NO_MAPPING },	      { "lost_invalid_", OP_LOSS_NO_MAPPING },
	{ "lost_no_", OP_LOSS_NO_MAPPING },	      { "event_lost_overflow", OP_LOSS_BUFFER },
	{ "sample_lost_overflow", OP_LOSS_BUFFER },   { "sample_lost_no_", OP_LOSS_NO_MAPPING },
};

static bool read_count(int dir, const char *name, uint64_t *count)
{
	op_auto_buf struct op_buf file = { 0 };

	if (op_read_file(dir, name, 32, &file))
		return false;
	file.len -= file.len && file.data[file.len - 1] == '\n';
	return op_parse_number(op_buf_text(&file), UINT64_MAX, count);
}

static void add_counter(struct op_reader *reader, int dir, const char *name)
{
	uint64_t count;

	for (size_t i = 0; i < OP_COUNT(counters); i++) {
		uint64_t *total = &reader->losses[counters[i].cause];

		if (op_starts_with(name, counters[i].prefix) && read_count(dir, name, &count))
			*total = op_add_saturated(*total, count);
	}
}

static int note_throttling(struct op_reader *reader, int stats)
{
	op_auto_list struct op_list events = { 0 };
	char names[256], text[512];

	if (op_list_dir(stats, "throttled", &events) || !events.len)
		return 0;
	snprintf(text, sizeof(text),
		 "the kernel throttled the sampling of %s, and nothing was sampled during those "
		 "pauses. Lower the sampling rate.",
		 op_list_join(&events, names, sizeof(names)));
	return op_catalog_add(&reader->catalog, OP_NOTE, &(struct op_note){ text }) ? 0 : -1;
}

int op_legacy_read_stats(struct op_reader *reader, const char *session)
{
	op_auto_list struct op_list names = { 0 };
	char path[PATH_MAX + sizeof("/stats")];

	snprintf(path, sizeof(path), "%s/stats", session);
	op_auto_close int stats = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (stats < 0 || op_list_dir(stats, ".", &names))
		return 0;
	op_vec_each(name, &names) {
		op_auto_close int cpu =
			op_starts_with(*name, "cpu")
				? openat(stats, *name, O_PATH | O_DIRECTORY | O_CLOEXEC)
				: -1;

		if (cpu >= 0)
			add_counter(reader, cpu, "sample_lost_overflow");
		else
			add_counter(reader, stats, *name);
	}
	return note_throttling(reader, stats);
}
