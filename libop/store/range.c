// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/range.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/map.h"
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

static bool is_wanted(const struct op_summary *summary, const struct op_spans *spans)
{
	return summary->timeless ||
	       (summary->last &&
		op_spans_touch(spans, summary->first, OP_MAX(summary->last, summary->wait_end)));
}

/* Adds the generated code of those PIDs to `to`. -1 without memory. */
static int copy_code(struct op_catalog *to, const struct op_catalog *from,
		     const struct op_map *pids)
{
	for (uint32_t id = 1; id <= op_catalog_count(from, OP_JIT_CODE); id++) {
		struct op_jit_code code = *op_catalog_jit_code(from, id);
		struct op_process process = *op_catalog_process(from, code.process);

		if (!op_map_find(pids, process.pid))
			continue;
		if (process.program) {
			process.program = op_catalog_add(to, OP_IMAGE,
							 op_catalog_image(from, process.program));
			if (!process.program)
				return -1;
		}
		code.process = op_catalog_add(to, OP_PROCESS, &process);
		if (!code.process || !op_catalog_add(to, OP_JIT_CODE, &code))
			return -1;
	}
	return 0;
}

static int borrow_code(struct op_catalog *to, const struct op_survey *survey, size_t index,
		       const struct op_map *pids, struct op_error *error)
{
	OP_GUARD(op_reader_free) struct op_reader other = { 0 };
	char path[OP_SEGMENT_PATH];
	int fd;

	if (open_segment(survey, index, path, &fd, error))
		return -1;
	if (fd < 0)
		return 0;
	if (op_reader_read_kinds(&other, fd, 1U << OP_IMAGE | 1U << OP_PROCESS | 1U << OP_JIT_CODE,
				 error))
		return -1;
	return copy_code(to, &other.catalog, pids) ? op_fail_memory(error) : 0;
}

/* A runtime may name its code only when it ends, days after the samples. */
static int find_code(struct op_catalog *catalog, const struct op_survey *survey,
		     const struct op_spans *spans, struct op_error *error)
{
	op_auto_map struct op_map pids = { 0 };
	uint64_t bits = 0;

	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_IMAGE); id++) {
		const struct op_image *image = op_catalog_image(catalog, id);

		if (image->kind != OP_IMAGE_ANONYMOUS)
			continue;
		if (!op_map_put(&pids, image->pid))
			return op_fail_memory(error);
		bits |= op_summary_pid(image->pid);
	}
	for (size_t i = 0; i < survey->names.len; i++) {
		const struct op_summary *summary = &survey->summaries.at[i];

		if (summary->jit_pids & bits && !is_wanted(summary, spans) &&
		    borrow_code(catalog, survey, i, &pids, error))
			return -1;
	}
	return 0;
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

		if (is_wanted(summary, spans) &&
		    op_reader_read_listed(reader, survey->path, &survey->names, i, &selection,
					  &endings, error))
			return -1;
	}
	reader->two_periods |= has_two_periods(survey, spans);
	return find_code(&reader->catalog, survey, spans, error);
}
