// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/window.h"

#include <inttypes.h>

#include "libop/base/clock.h"

int pp_window_begin(struct pp_window *window, const struct pp_spec *spec)
{
	size_t count = spec->values[PP_TAG_TIME].len;

	window->spec = spec;
	return !count || op_vec_extend(&window->spans, count) ? 0 : -1;
}

void pp_window_next_session(struct pp_window *window)
{
	window->start = 0;
}

/* Places the spans, if this time is the first of its session. */
static void place_spans(struct pp_window *window, const struct op_reader *reader,
			uint32_t recording, uint64_t time)
{
	const struct pp_value *values = window->spec->values[PP_TAG_TIME].at;

	if (window->start)
		return;
	if (recording)
		time = op_catalog_recording(&reader->catalog, recording)->start_time ?: time;
	window->start = time;
	window->first_start = window->first_start ?: time;
	for (size_t i = 0; i < window->spans.len; i++)
		window->spans.at[i] = pp_period_span(&values[i].period, time);
}

uint64_t pp_window_next_edge(struct pp_window *window, const struct op_reader *reader,
			     uint32_t recording, uint64_t time)
{
	uint64_t edge = UINT64_MAX;

	place_spans(window, reader, recording, time);
	op_vec_each(span, &window->spans)
		if (span->to > time)
			edge = OP_MIN(edge, span->from > time ? span->from : span->to);
	return edge;
}

bool pp_window_admits(struct pp_window *window, const struct op_reader *reader, uint32_t recording,
		      const struct op_sample *sample)
{
	if (!window->spans.len)
		return true;
	if (!sample->time) {
		window->timeless = op_add_saturated(window->timeless, sample->count);
		return false;
	}
	place_spans(window, reader, recording, sample->time);
	uint64_t first = sample->time, last = OP_MAX(first, reader->slice_end);
	uint64_t middle = first + (last - first) / 2;
	bool admitted = false;

	if (last > window->start)
		window->longest = OP_MAX(window->longest, last - window->start);
	op_vec_each(span, &window->spans) {
		admitted |= span->from <= middle && middle < span->to;
		if ((first < span->from && span->from <= last) ||
		    (first < span->to && span->to <= last))
			window->widest_cut = OP_MAX(window->widest_cut, last - first);
	}
	window->admitted += admitted;
	return admitted;
}

static double seconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / (double)OP_SECOND;
}

static int fail_empty(const struct pp_window *window, struct op_error *error)
{
	time_t start = (time_t)(window->first_start / OP_SECOND);
	char began[64] = "an unknown time";
	struct tm date;

	if (!window->first_start)
		return op_fail(error, PP_NO_MATCH,
			       PP_TOO_STRICT
			       "\ntime: cannot be used, as these samples have no times.");
	if (localtime_r(&start, &date))
		strftime(began, sizeof(began), "%FT%T", &date);
	return op_fail(error, PP_NO_MATCH,
		       PP_TOO_STRICT "\nNothing matches time:. The recording began at %s, and its "
				     "last sample came %.3f s later.",
		       began, seconds(window->longest));
}

int pp_window_check(const struct pp_window *window, struct op_error *error)
{
	if (window->widest_cut)
		op_warn("note: these samples are summed in slices of up to %.3g s, and time: takes "
			"or leaves each slice whole. Record with opcontrol --timestamps for exact "
			"times.",
			seconds(window->widest_cut));
	if (window->spans.len && !window->admitted)
		return fail_empty(window, error);
	if (window->timeless)
		op_warn("note: time: leaves out the %" PRIu64 " samples that have no time.",
			window->timeless);
	return 0;
}

void pp_window_free(struct pp_window *window)
{
	op_vec_free(&window->spans);
	*window = (struct pp_window){ 0 };
}
