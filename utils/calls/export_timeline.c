// SPDX-License-Identifier: GPL-2.0-or-later
/* Hands calls to pp/timeline, with a lane for each task and each fibre. */
#include <inttypes.h>

#include "utils/calls/export.h"

/* A timeline knows lanes by TID. Those of fibres are numbered from here, beyond any real one. */
#define FIRST_FIBRE_ID 1000000000

struct timeline {
	struct view *view;
	struct pp_timeline *timeline;
	struct op_buf name, details;
};

static void timeline_free(struct timeline *timeline)
{
	pp_timeline_free(timeline->timeline);
	op_buf_free(&timeline->name);
	op_buf_free(&timeline->details);
}

static struct pp_when place_of(struct timeline *timeline, const struct op_call_event *event)
{
	const struct op_calls_reader *reader = &timeline->view->reader;
	struct pp_when when = { event->time, PP_TIMELINE_NO_CPU, event->tid,
				op_calls_task_name(reader, event->process, event->tid,
						   event->time) };

	if (!event->fibre || event->kind >= OP_CALL_SWITCH)
		return when;
	timeline->name.len = 0;
	op_buf_printf(&timeline->name, "fibre %" PRIu64 " of %" PRIu32, event->fibre,
		      reader->processes.at[event->process].pid);
	when.task = FIRST_FIBRE_ID + event->lane;
	when.task_name = op_buf_text(&timeline->name);
	return when;
}

/* A call whose start is not on the timeline would show too short a duration, so it gets none. */
static bool is_whole(const struct op_call_event *event)
{
	return event->end < OP_CALL_LOST &&
	       (event->beginning == OP_BEGAN_HERE || event->beginning == OP_BEGAN_IN_PARENT);
}

static void leave(struct timeline *timeline, const struct pp_when *when,
		  const struct op_call_event *event)
{
	struct op_buf *details = &timeline->details;

	if (event->end == OP_CALL_UNWOUND || event->end == OP_CALL_ESTIMATED)
		op_buf_printf(details, "%s(%s)", details->len ? " " : "",
			      event->end == OP_CALL_UNWOUND ? "unwound" : "estimated");
	if (is_whole(event)) {
		pp_timeline_leave(timeline->timeline, when, op_buf_text(details));
		return;
	}
	struct pp_when last_seen = *when;

	last_seen.time = event->start + event->duration;
	pp_timeline_still_open(timeline->timeline, &last_seen);
	pp_timeline_abandon(timeline->timeline, when);
	if (event->end >= OP_CALL_LOST)
		return;
	details->len = 0;
	op_buf_printf(details, "%s", event->symbol->function->name);
	if (event->beginning == OP_BEGAN_EARLIER)
		op_buf_printf(details, " after %" PRIu64 " ns", event->duration);
	pp_timeline_event(timeline->timeline, when, "return", op_buf_text(details));
}

static int visit(void *context, const struct op_call_event *event, struct op_error *error)
{
	struct timeline *timeline = context;
	struct op_buf *details = &timeline->details;
	struct pp_when when = place_of(timeline, event);

	details->len = 0;
	view_put_values(timeline->view, event, details);
	switch (event->kind) {
	case OP_CALL_ENTER:
		if (event->beginning != OP_BEGAN_HERE)
			op_buf_printf(details, "began %s",
				      event->beginning == OP_BEGAN_IN_PARENT ? "in the parent"
									     : "earlier");
		pp_timeline_enter(timeline->timeline, &when, event->symbol->function->name,
				  op_buf_text(details));
		break;
	case OP_CALL_LEAVE:
		leave(timeline, &when, event);
		break;
	case OP_CALL_SWITCH:
		op_buf_printf(details, "to fibre %" PRIu64, event->fibre);
		pp_timeline_event(timeline->timeline, &when, "switch", op_buf_text(details));
		break;
	default:
		if (event->lost)
			op_buf_printf(details, "%" PRIu64 " records lost", event->lost);
		else
			op_buf_printf(details, "%s are missing",
				      event->kind == OP_CALL_LATE ? "earlier calls" : "records");
		pp_timeline_event(timeline->timeline, &when, "gap", op_buf_text(details));
	}
	return details->failed || timeline->name.failed ? op_fail_memory(error) : 0;
}

static void state_losses(struct pp_timeline *timeline, const struct view *view)
{
	const struct op_calls_reader *reader = &view->reader;
	uint64_t lost = 0;

	for (size_t cause = OP_LOST_RECORDS; cause < OP_LOST_CAUSES; cause++)
		lost = op_add_saturated(lost, reader->losses[cause]);
	pp_timeline_total_loss(timeline, lost,
			       reader->damages || !reader->has_end || (view->walk.gaps && !lost));
}

/* -1 without memory. */
static int note_killings(struct pp_timeline *timeline, const struct op_calls_reader *reader)
{
	op_auto_buf struct op_buf note = { 0 };

	op_vec_each(process, &reader->processes) {
		if (process->how != OP_ENDED_BY_SIGNAL)
			continue;
		note.len = 0;
		op_buf_printf(&note, "Process %" PRIu32 " (%s) ", process->pid,
			      op_base_name(process->program));
		view_put_ending(&note, process);
		op_buf_printf(&note, ".");
		pp_timeline_note(timeline, op_buf_text(&note));
	}
	return note.failed ? -1 : 0;
}

int export_timeline(struct view *view, enum pp_timeline_format format, FILE *out,
		    struct op_error *error)
{
	const struct op_calls_reader *reader = &view->reader;
	OP_GUARD(timeline_free)
	struct timeline timeline = {
		view, .timeline = pp_timeline_new(*reader->command ? reader->command : reader->path)
	};
	op_auto_list struct op_list caveats = { 0 };

	if (!timeline.timeline)
		return op_fail_memory(error);
	if (view_walk(view, visit, &timeline, error))
		return -1;
	if (view_caveats(view, false, &caveats) || note_killings(timeline.timeline, reader))
		return op_fail_memory(error);
	state_losses(timeline.timeline, view);
	op_vec_each(caveat, &caveats)
		pp_timeline_note(timeline.timeline, *caveat);
	if (!pp_timeline_write(timeline.timeline, format, out, error))
		return 0;
	if (error->code == E2BIG)
		op_error_append(error, " -t TIME leaves out short calls, -D DEPTH deep ones, and "
				       "-F FUNC those outside a function.");
	return -1;
}
