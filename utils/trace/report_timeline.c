// SPDX-License-Identifier: GPL-2.0-or-later
/* Feeds a trace's events, switches, gaps and calls to a timeline. */
#include "libop/base/text.h"
#include "libop/trace/printer.h"
#include "pp/timeline/timeline.h"
#include "utils/trace/report_survey.h"

struct feed {
	struct report *report;
	struct pp_timeline *timeline;
	struct op_trace_printer *printer;
	struct op_buf text;
	struct pp_when now;
	struct survey survey;
	uint64_t records;
	/* A task has one tree of calls, so they come from the first instance that has any. */
	bool has_calls, has_other_calls;
	uint32_t instance_of_calls;
};

static void on_enter(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct feed *feed = context;
	struct op_trace_hex room;

	if (!call->wanted || !report_shows_depth(feed->report, call) ||
	    survey_is_brief(&feed->survey, call))
		return;
	if (feed->has_calls && stack->instance != feed->instance_of_calls) {
		feed->has_other_calls = true;
		return;
	}
	feed->has_calls = call->announced = true;
	feed->instance_of_calls = stack->instance;
	pp_timeline_enter(feed->timeline, &feed->now,
			  op_trace_function_name(&feed->report->file.names, call->function, &room),
			  NULL);
}

static void on_leave(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct feed *feed = context;
	struct pp_when when = feed->now;
	struct op_trace_hex room;

	(void)stack;
	if (feed->report->hidden_cpus[when.cpu])
		when.cpu = PP_TIMELINE_NO_CPU;
	if (call->announced)
		pp_timeline_leave(feed->timeline, &when, NULL);
	else if (!call->has_entry && call->wanted && report_shows_depth(feed->report, call))
		pp_timeline_event(
			feed->timeline, &feed->now, "funcgraph_exit",
			op_trace_function_name(&feed->report->file.names, call->function, &room));
}

static void on_abandon(void *context, struct op_call_stack *stack)
{
	struct feed *feed = context;

	op_vec_each(call, &stack->open)
		if (call->announced)
			pp_timeline_abandon(feed->timeline,
					    &(struct pp_when){ feed->now.time, stack->cpu,
							       stack->task, call->task_name });
}

static void feed_switch(struct feed *feed, const struct op_trace_record *record)
{
	struct op_cursor name = op_trace_text(record, record->type->known[OP_NEXT_NAME]);
	struct pp_when next = feed->now;

	feed->text.len = 0;
	op_buf_put(&feed->text, name.at, name.left);
	next.task = (uint32_t)op_trace_known(record, OP_NEXT_TASK);
	next.task_name = next.task ? op_buf_text(&feed->text) : "<idle>";
	pp_timeline_switch(feed->timeline, &next);
}

static int on_record(void *context, struct op_calls *calls, const struct op_trace_record *record,
		     bool shown, struct op_error *error)
{
	struct feed *feed = context;
	const struct report *report = feed->report;
	uint64_t number = feed->records++;

	(void)calls;
	if (report->file.instances.at[record->instance].in_ticks)
		return op_fail(error, EINVAL,
			       "the clock of %s does not count nanoseconds, which a timeline needs",
			       report->file.path);
	/* A CPU's clock may step back a little, and a timeline's may not. */
	feed->now = (struct pp_when){ OP_MAX(feed->now.time, record->time), record->cpu,
				      record->task, record->task_name ?: "" };
	if (record->kind != OP_TRACE_EVENT) {
		if (shown)
			pp_timeline_loss(feed->timeline, &feed->now, record->lost);
		return 0;
	}
	if (shown && !report_is_call(record)) {
		feed->text.len = 0;
		op_trace_print(feed->printer, record, &feed->text);
		pp_timeline_event(feed->timeline, &feed->now, record->type->name,
				  op_buf_text(&feed->text));
	}
	if (report->hidden_cpus[record->cpu])
		return 0;
	/* Neither what a CPU runs nor where a gap begins depends on the filters. */
	if (survey_is_blind(&feed->survey, record, number))
		pp_timeline_switch(feed->timeline,
				   &(struct pp_when){ feed->now.time, .cpu = record->cpu });
	else if (record->type->role == OP_ROLE_SWITCH)
		feed_switch(feed, record);
	return 0;
}

static void add_note(void *timeline, const char *text)
{
	pp_timeline_note(timeline, text);
}

static int write_timeline(struct feed *feed, FILE *out, struct op_error *error)
{
	struct report *report = feed->report;
	const struct report_view view = { on_record, { on_enter, on_leave, on_abandon, feed } };

	if (!feed->timeline || !feed->printer)
		return op_fail_memory(error);
	if (survey_take(&feed->survey, report, error) || report_walk(report, &view, error))
		return -1;
	if (feed->text.failed)
		return op_fail_memory(error);
	pp_timeline_total_loss(feed->timeline,
			       op_add_saturated(report->lost, report->file.unmarked_losses),
			       report->lost_more);
	report_caveats(report, add_note, feed->timeline);
	if (report->shown < report->events || report->depth || report->min_time)
		add_note(feed->timeline, "the report's options leave out a part of the trace");
	if (feed->survey.lacks_switches)
		add_note(feed->timeline,
			 "the trace lacks some task switches, as one of chosen tasks does, so a "
			 "CPU without a bar may have been busy");
	if (feed->has_other_calls)
		add_note(feed->timeline,
			 "several instances have calls; only the first's are shown");
	return pp_timeline_write(feed->timeline,
				 report->format == REPORT_HTML ? PP_TIMELINE_HTML
							       : PP_TIMELINE_TRACE_JSON,
				 out, error);
}

int report_timeline(struct report *report, FILE *out, struct op_error *error)
{
	struct feed feed = {
		.report = report,
		.timeline = pp_timeline_new(op_base_name(report->file.path)),
		.printer = op_trace_printer_new(&report->file, !report->no_plugins),
	};
	int result = write_timeline(&feed, out, error);

	if (feed.timeline)
		pp_timeline_free(feed.timeline);
	op_trace_printer_free(feed.printer);
	op_buf_free(&feed.text);
	survey_free(&feed.survey);
	return result;
}
