// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads part of a session's time: first a survey of its segments, then only those that matter. */
#pragma once

#include "libop/base/text.h"
#include "libop/store/reader.h"

/* It holds no descriptor, and stays true when segments are rolled up. */
struct op_survey {
	const char *path;
	struct op_list names;
	OP_VEC(struct op_summary) summaries; /* one for each name */
	uint64_t start;			     /* of the first recording that has times; else 0 */
	uint64_t first, last;		     /* of all samples and losses that have times */
};

/* Fills a zeroed survey. The recording that gives `start` is added to the reader's catalog. */
int op_survey_session(struct op_survey *survey, struct op_reader *reader, const char *path,
		      struct op_error *error);
void op_survey_free(struct op_survey *survey);

/* Whether a segment may hold something in the spans. */
bool op_range_reads(const struct op_summary *summary, const struct op_spans *spans);
/*
 * Visits every sample in the spans, and those that share a chunk with one or have no time. Counts
 * the losses that may lie in the spans. The names of generated code may need code_search.h.
 */
int op_reader_read_range(struct op_reader *reader, const struct op_survey *survey,
			 const struct op_spans *spans, struct op_error *error);
