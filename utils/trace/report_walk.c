// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a trace for a view. Calls are paired among all records, so no filter can part them. */
#include <inttypes.h>

#include "libop/trace/put.h"
#include "utils/trace/report.h"

static bool select_record(struct report *report, const struct op_trace_record *record)
{
	bool shown = !report->hidden_cpus[record->cpu];

	if (record->kind != OP_TRACE_EVENT) {
		report->gaps++;
		report->lost_more |= !record->lost;
		report->lost = op_add_saturated(report->lost, record->lost);
		return shown;
	}
	shown = shown && op_trace_filter_passes(&report->filter, record);
	report->events++;
	report->shown += shown;
	report->graph_events += report_is_call(record);
	return shown;
}

int report_walk(struct report *report, const struct report_view *view, struct op_error *error)
{
	OP_GUARD(op_trace_reader_free) struct op_trace_reader reader = { 0 };
	OP_GUARD(op_calls_free) struct op_calls calls = { 0 };
	const struct op_trace_record *record;

	report->events = report->shown = report->graph_events = 0;
	report->gaps = report->lost = 0;
	report->lost_more = false;
	if (op_trace_reader_init(&reader, &report->file, error) ||
	    op_calls_init(&calls, &reader, view->calls, error))
		return -1;
	for (;;) {
		if (op_trace_read(&reader, &record, error))
			return -1;
		if (!record)
			break;
		bool shown = select_record(report, record);

		if ((view->record &&
		     view->record(view->calls.context, &calls, record, shown, error)) ||
		    op_calls_feed(&calls, record, shown, error))
			return -1;
	}
	op_calls_finish(&calls);
	report->unfinished = calls.unfinished;
	report->untimed = calls.untimed;
	if (report->lost_more && report->file.overwritten > report->lost) {
		report->lost = report->file.overwritten;
		report->lost_more = report->file.damages;
	}
	return 0;
}

static void describe_gaps(const struct report *report, struct op_buf *text)
{
	if (report->lost)
		op_buf_printf(text, "%s%" PRIu64 " ", report->lost_more ? "more than " : "",
			      report->lost);
	else
		op_put_text(text, "an unknown number of ");
	op_buf_printf(text, "events were lost, in %" PRIu64 " gap%s", report->gaps,
		      report->gaps == 1 ? "" : "s");
}

void report_caveats(const struct report *report, void (*tell)(void *context, const char *text),
		    void *context)
{
	op_auto_buf struct op_buf gaps = { 0 };
	char text[256];

	if (report->gaps) {
		describe_gaps(report, &gaps);
		tell(context, op_buf_text(&gaps));
	}
	if (report->file.unmarked_losses) {
		snprintf(text, sizeof(text),
			 "the kernel dropped %" PRIu64 " events without marking where%s",
			 report->file.unmarked_losses,
			 report->graph_events ? ", so a call may lack some of its callees" : "");
		tell(context, text);
	}
	if (report->unfinished || report->untimed) {
		snprintf(text, sizeof(text),
			 "calls that reach into a gap or beyond the trace have no duration "
			 "(entries: %" PRIu64 ", exits: %" PRIu64 ")",
			 report->unfinished, report->untimed);
		tell(context, text);
	}
	if (report->file.damages)
		tell(context, "the file is cut or damaged; this is what is intact");
	if (!report->events)
		tell(context, "the trace has no events");
	else if (!report->shown)
		tell(context, "none of the trace's events is selected");
	else if (!report->graph_events && (report->depth || report->min_time))
		tell(context, "the trace has no function graph for --depth or --min-time to fold");
}
