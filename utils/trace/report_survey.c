// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A recording of some tasks has only the switches to and from those. Any other task may leave its
 * CPU and come back unseen, so two switches that agree do not prove that it ran in between. Such a
 * stranger is known by a switch that does not fit, and by having no events of its own.
 */
#include "utils/trace/report_survey.h"

#include "libop/base/text.h"

enum {
	SWITCHED_UNSEEN = 1,
	HAS_OWN_EVENTS = 2,
};

/* The numbers of records count from 1 here, and 0 is none. */
struct latest {
	uint64_t event, task_switch;
	uint32_t running;
};

struct surveyor {
	struct survey *survey;
	const struct report *report;
	struct latest *streams;
	uint64_t records;
	bool failed;
};

static int set_bit(struct survey_bits *bits, uint64_t index)
{
	if (index / 8 >= bits->len && !op_vec_extend(bits, index / 8 + 1 - bits->len))
		return -1;
	bits->at[index / 8] |= 1U << index % 8;
	return 0;
}

static bool has_bit(const struct survey_bits *bits, uint64_t index)
{
	return index / 8 < bits->len && bits->at[index / 8] >> index % 8 & 1;
}

static int mark_task(struct survey *survey, uint32_t task, unsigned mark)
{
	struct op_map_slot *slot = op_map_put(&survey->tasks, task);

	if (slot)
		slot->number |= mark;
	return slot ? 0 : -1;
}

/* The kernel lets a stranger's event through if it wakes or makes way for a task that is traced. */
static bool may_be_strangers(const struct op_trace_type *type)
{
	return type->role == OP_ROLE_SWITCH || type->role == OP_ROLE_STACK ||
	       op_starts_with(type->name, "sched_wak");
}

static int follow_switch(struct survey *survey, struct latest *latest,
			 const struct op_trace_record *record)
{
	uint32_t previous = (uint32_t)op_trace_known(record, OP_PREVIOUS_TASK);

	if (latest->task_switch && latest->running != previous) {
		survey->lacks_switches = true;
		if (set_bit(&survey->blind, latest->task_switch - 1) ||
		    mark_task(survey, latest->running, SWITCHED_UNSEEN) ||
		    mark_task(survey, previous, SWITCHED_UNSEEN))
			return -1;
	}
	latest->task_switch = latest->event;
	latest->running = (uint32_t)op_trace_known(record, OP_NEXT_TASK);
	return 0;
}

static int on_record(void *context, struct op_calls *calls, const struct op_trace_record *record,
		     bool shown, struct op_error *error)
{
	struct surveyor *surveyor = context;
	struct survey *survey = surveyor->survey;
	struct latest *latest = &surveyor->streams[record->stream];

	(void)calls, (void)shown;
	surveyor->records++;
	if (record->kind != OP_TRACE_EVENT) {
		surveyor->failed |= latest->event && set_bit(&survey->blind, latest->event - 1);
		*latest = (struct latest){ 0 };
	} else {
		latest->event = surveyor->records;
		if (record->type->role == OP_ROLE_SWITCH)
			surveyor->failed |= follow_switch(survey, latest, record) != 0;
		else if (!may_be_strangers(record->type))
			surveyor->failed |= mark_task(survey, record->task, HAS_OWN_EVENTS) != 0;
	}
	return surveyor->failed ? op_fail_memory(error) : 0;
}

static void on_leave(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct surveyor *surveyor = context;

	(void)stack;
	if (call->has_entry && call->duration < surveyor->report->min_time)
		surveyor->failed |= set_bit(&surveyor->survey->brief, call->serial) != 0;
}

int survey_take(struct survey *survey, struct report *report, struct op_error *error)
{
	op_auto_free struct latest *streams =
		calloc(report->file.extents.len + 1, sizeof(*streams));
	struct surveyor surveyor = { survey, report, .streams = streams };
	const struct report_view view = { on_record, { .leave = on_leave, .context = &surveyor } };
	unsigned damages = report->file.damages;

	if (!streams)
		return op_fail_memory(error);
	op_warn_mute(true);
	int result = report_walk(report, &view, error);

	op_warn_mute(false);
	report->file.damages = damages;
	return !result && surveyor.failed ? op_fail_memory(error) : result;
}

void survey_free(struct survey *survey)
{
	op_vec_free(&survey->brief);
	op_vec_free(&survey->blind);
	op_map_free(&survey->tasks);
}

bool survey_is_brief(const struct survey *survey, const struct op_call *call)
{
	return has_bit(&survey->brief, call->serial);
}

bool survey_is_blind(const struct survey *survey, const struct op_trace_record *record,
		     uint64_t number)
{
	if (has_bit(&survey->blind, number))
		return true;
	if (record->type->role != OP_ROLE_SWITCH)
		return false;
	const struct op_map_slot *next =
		op_map_find(&survey->tasks, (uint32_t)op_trace_known(record, OP_NEXT_TASK));

	return next && next->number == SWITCHED_UNSEEN;
}
