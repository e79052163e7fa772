// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/range.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/session.h"

/* Leaves *fd negative if the segment has gone. */
static int open_segment(const struct op_survey *survey, size_t index, char path[OP_SEGMENT_PATH],
			int *fd, struct op_error *error)
{
	snprintf(path, OP_SEGMENT_PATH, "%s/%s", survey->path, survey->names.at[index]);
	*fd = op_open_regular(AT_FDCWD, path, 0, NULL);
	if (*fd < 0 && errno != ENOENT && errno != EINVAL)
		return op_fail_errno(error, "cannot read %s", path);
	return 0;
}

static int survey_segment(struct op_survey *survey, size_t index, struct op_reader *reader,
			  struct op_error *error)
{
	struct op_summary *summary = &survey->summaries.at[index];
	char path[OP_SEGMENT_PATH];
	op_auto_close int fd = -1;
	uint32_t recording;

	if (open_segment(survey, index, path, &fd, error))
		return -1;
	if (fd < 0)
		return 0;
	if (op_segment_summarize(fd, path, summary, error))
		return -1;
	if (!summary->last)
		return 0;
	survey->first = OP_MIN(survey->first ?: UINT64_MAX, summary->first);
	survey->last = OP_MAX(survey->last, summary->last);
	if (survey->start)
		return 0;
	if (op_reader_read_recording(reader, fd, &recording, error))
		return -1;
	if (recording)
		survey->start = op_catalog_recording(&reader->catalog, recording)->start_time;
	survey->start = survey->start ?: summary->first;
	return 0;
}

int op_survey_session(struct op_survey *survey, struct op_reader *reader, const char *path,
		      struct op_error *error)
{
	survey->path = path;
	if (op_session_list(AT_FDCWD, path, &survey->names))
		return op_fail_errno(error, "cannot read %s", path);
	if (survey->names.len && !op_vec_extend(&survey->summaries, survey->names.len))
		return op_fail_memory(error);
	for (size_t i = 0; i < survey->names.len; i++)
		if (survey_segment(survey, i, reader, error))
			return -1;
	return 0;
}

void op_survey_free(struct op_survey *survey)
{
	op_list_free(&survey->names);
	op_vec_free(&survey->summaries);
}

bool op_range_reads(const struct op_summary *summary, const struct op_spans *spans)
{
	return summary->timeless ||
	       (summary->last &&
		op_spans_touch(spans, summary->first, OP_MAX(summary->last, summary->wait_end)));
}

/* Adds the recording of a segment to the reader's catalog. NULL unless it has our kind of clock. */
static const struct op_recording *recording_of(struct op_reader *reader,
					       const struct op_survey *survey, size_t index)
{
	char path[OP_SEGMENT_PATH];
	op_auto_close int fd = -1;
	struct op_error ignored; /* the reading has met the same trouble */
	uint32_t id;

	if (open_segment(survey, index, path, &fd, &ignored) || fd < 0 ||
	    op_reader_read_recording(reader, fd, &id, &ignored) || !id)
		return NULL;
	const struct op_recording *recording = op_catalog_recording(&reader->catalog, id);

	return strcmp(recording->tool, "opimport") != 0 ? recording : NULL;
}

static bool clocks_differ(const struct op_survey *survey, size_t one, size_t other)
{
	OP_GUARD(op_reader_free) struct op_reader left = { 0 }, right = { 0 };
	const struct op_recording *a = recording_of(&left, survey, one);
	const struct op_recording *b = recording_of(&right, survey, other);

	return a && b && strcmp(a->host, b->host) == 0 &&
	       a->clock_offset - b->clock_offset + OP_SECOND > 2 * OP_SECOND;
}

/* The recorder notes a step only where it happens, and only if it was running then. */
static bool has_two_periods(const struct op_survey *survey, const struct op_spans *spans)
{
	const struct op_summary *all = survey->summaries.at, *latest = NULL;

	op_vec_each(summary, &survey->summaries) {
		if (!summary->last || !op_spans_touch(spans, summary->first, summary->last))
			continue;
		uint64_t from = latest ? OP_MAX(latest->first, summary->first) : 0;
		uint64_t to = latest ? OP_MIN(latest->last, summary->last) : 0;

		if (to > op_add_saturated(from, OP_SECOND) && op_spans_touch(spans, from, to) &&
		    clocks_differ(survey, (size_t)(latest - all), (size_t)(summary - all)))
			return true;
		if (!latest || summary->last > latest->last)
			latest = summary;
	}
	return false;
}

int op_reader_read_range(struct op_reader *reader, const struct op_survey *survey,
			 const struct op_spans *spans, struct op_error *error)
{
	OP_GUARD(op_endings_state) struct op_endings endings = { 0 };

	for (size_t i = 0; i < survey->names.len; i++) {
		const struct op_summary *summary = &survey->summaries.at[i];
		struct op_selection selection = { spans, summary->wait_end };

		if (op_range_reads(summary, spans) &&
		    op_reader_read_listed(reader, survey->path, &survey->names, i, &selection,
					  &endings, error))
			return -1;
	}
	reader->two_periods |= has_two_periods(survey, spans);
	return 0;
}
