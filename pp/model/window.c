// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/window.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/expired.h"

#define LONGEST_FRESH_SLICE (10 * OP_SECOND)

struct date {
	char text[48];
};

static struct date date_of(uint64_t time)
{
	time_t seconds = (time_t)(time / OP_SECOND);
	struct date date = { "an unknown time" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(date.text, sizeof(date.text), "%FT%T %Z", &local);
	return date;
}

int pp_window_begin(struct pp_window *window, const struct pp_spec *spec)
{
	size_t count = spec->values[PP_TAG_TIME].len;

	window->spec = spec;
	return !count || op_vec_extend(&window->spans, count) ? 0 : -1;
}

/* The last span of the period that begins by `limit` and in which something was recorded. */
static bool find_latest(const struct pp_period *period, const struct op_survey *survey,
			uint64_t limit, struct op_span *latest)
{
	bool found = false;

	for (size_t i = survey->summaries.len; i--;) {
		const struct op_summary *segment = &survey->summaries.at[i];
		uint64_t last = OP_MIN(segment->last, limit);

		if (!last || segment->first > last || (found && last <= latest->from))
			continue;
		struct op_span span = pp_period_span(period, survey->start, last);

		if (span.from <= last && span.to > segment->first &&
		    (!found || span.from > latest->from)) {
			*latest = span;
			found = true;
		}
	}
	return found;
}

static struct op_span place(const struct pp_value *value, const struct op_survey *survey)
{
	const struct pp_period *period = &value->period;
	struct op_span span = pp_period_span(period, survey->start, survey->last), other;
	bool recurs = period->from.kind == PP_INSTANT_OF_DAY
			      ? period->to.kind == PP_INSTANT_OF_DAY
			      : period->from.earlier != period->from.nanoseconds;

	if (recurs && find_latest(period, survey, UINT64_MAX, &span) && span.from &&
	    find_latest(period, survey, span.from - 1, &other))
		op_warn("note: time:%s occurs more than once in the recording. This is the latest, "
			"from %s. For another, give its date, or its time in UTC with Z.",
			value->text, date_of(span.from).text);
	return span;
}

static int read_spans(struct pp_window *window, struct op_reader *reader, const char *path,
		      struct op_error *error)
{
	OP_GUARD(op_survey_free) struct op_survey survey = { 0 };

	if (op_survey_session(&survey, reader, path, error))
		return -1;
	for (size_t i = 0; i < window->spans.len; i++)
		window->spans.at[i] = place(&window->spec->values[PP_TAG_TIME].at[i], &survey);
	if (!window->start) {
		window->start = survey.start;
		window->first = survey.first;
		window->last = survey.last;
		window->asked = window->spans.at[0];
	}
	bool said = reader->two_periods;

	if (op_reader_read_range(reader, &survey, &window->spans, error))
		return -1;
	if (!window->has_code)
		op_code_search_offer(&window->code, &survey, &window->spans);
	if (reader->two_periods && !said)
		op_warn("warning: the clock was set back, so time: names two periods of %s. The "
			"samples of both are counted.",
			path);
	return 0;
}

static int state_expiry(const struct pp_window *window, const char *path, struct op_error *error)
{
	op_auto_close int session = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct op_spans expired = { 0 };
	struct op_span gone = { UINT64_MAX, 0 };
	size_t periods = 0; /* after a step of the clock, samples may be left between them */
	int result = op_expired_read(session, &expired);

	op_vec_each(span, &expired) {
		if (window->spans.len && !op_spans_touch(&window->spans, span->from, span->to - 1))
			continue;
		gone = (struct op_span){ OP_MIN(gone.from, span->from), OP_MAX(gone.to, span->to) };
		periods++;
	}
	op_vec_free(&expired);
	if (gone.to)
		op_warn("%s samples %s %s %s %s have been deleted from %s, to stay within "
			"opcontrol's --keep or --max-size.",
			window->spans.len ? "warning: time: asks for more than is left. The"
					  : "note: the",
			periods > 1 ? "of several periods between" : "from",
			date_of(gone.from).text, periods > 1 ? "and" : "to", date_of(gone.to).text,
			path);
	return result ? op_fail_memory(error) : 0;
}

int pp_window_read(struct pp_window *window, struct op_reader *reader, const char *path,
		   struct op_error *error)
{
	if (window->spans.len ? read_spans(window, reader, path, error)
			      : op_reader_read_session(reader, path, error))
		return -1;
	/* Afterwards, so that it covers what was deleted during the reading. */
	return state_expiry(window, path, error);
}

uint64_t pp_window_next_edge(const struct pp_window *window, uint64_t time)
{
	uint64_t edge = UINT64_MAX;

	op_vec_each(span, &window->spans)
		if (span->to > time)
			edge = OP_MIN(edge, span->from > time ? span->from : span->to);
	return edge;
}

static void note_cut(struct pp_window *window, uint64_t first, uint64_t last, uint64_t edge)
{
	if (edge <= first || edge > last)
		return;
	window->widest_cut = OP_MAX(window->widest_cut, last - first);
	window->worst_miss = OP_MAX(window->worst_miss, OP_MIN(edge - first, last - edge));
}

bool pp_window_admits(struct pp_window *window, const struct op_reader *reader,
		      const struct op_sample *sample)
{
	if (!window->spans.len)
		return true;
	if (!sample->time) {
		window->timeless = op_add_saturated(window->timeless, sample->count);
		return false;
	}
	uint64_t first = sample->time, last = OP_MAX(first, reader->slice_end);
	uint64_t middle = first + (last - first) / 2;
	bool admitted = false;

	op_vec_each(span, &window->spans) {
		admitted |= span->from <= middle && middle < span->to;
		note_cut(window, first, last, span->from);
		note_cut(window, first, last, span->to);
	}
	if (!admitted)
		return false;
	window->admitted = op_add_saturated(window->admitted, sample->count);
	if (!window->has_code)
		op_code_search_want(&window->code, &reader->catalog, sample);
	return true;
}

static double seconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / (double)OP_SECOND;
}

static int fail_empty(const struct pp_window *window, struct op_error *error)
{
	if (!window->start)
		return op_fail(error, PP_NO_MATCH,
			       PP_TOO_STRICT
			       "\ntime: cannot be used, as these samples have no times.");
	op_error_set(error, PP_NO_MATCH,
		     PP_TOO_STRICT "\nNothing matches time:%s. The recording began at %s, and its "
				   "last sample came %.3f s later. Its samples run from %s to %s.",
		     window->asked.from == window->asked.to
			     ? ", which does not end later than it begins"
			     : "",
		     date_of(window->start).text,
		     seconds(window->last - OP_MIN(window->last, window->start)),
		     date_of(window->first).text, date_of(window->last).text);
	return -1;
}

int pp_window_check(const struct pp_window *window, struct op_error *error)
{
	if (window->widest_cut)
		op_warn("note: these samples are summed in slices of up to %.3g s, and time: takes "
			"or leaves each slice whole, so an end of the range is off by up to %.3g "
			"s. "
			"%s",
			seconds(window->widest_cut), seconds(window->worst_miss),
			window->widest_cut > LONGEST_FRESH_SLICE
				? "Old slices are rolled up to whole minutes, or to tens of them."
				: "Record with opcontrol --timestamps for exact times.");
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
	op_code_search_free(&window->code);
	*window = (struct pp_window){ 0 };
}
