// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "pp/timeline/records.h"

enum {
	MAX_RECORDS = 8000000,
	MAX_RECORDS_OF_PAGE = 2000000,
	MAX_TEXT = 256 << 20,
};

static uint32_t intern(struct pp_timeline *timeline, struct op_pool *pool, const char *text)
{
	if (!text || !*text || timeline->failure)
		return 0;
	size_t known = pool->entries.len, size = strlen(text);
	uint32_t id = op_pool_add(pool, text, size);

	timeline->text_size += id > known ? size : 0;
	timeline->failure = !id ? ENOMEM : timeline->text_size > MAX_TEXT ? E2BIG : 0;
	return id;
}

struct pp_timeline *pp_timeline_new(const char *title)
{
	struct pp_timeline *timeline = calloc(1, sizeof(*timeline));

	if (timeline)
		timeline->title = intern(timeline, &timeline->names, title);
	return timeline;
}

void pp_timeline_free(struct pp_timeline *timeline)
{
	if (!timeline)
		return;
	op_vec_each(task, &timeline->tasks)
		op_vec_free(&task->open);
	op_vec_free(&timeline->tasks);
	op_vec_free(&timeline->records);
	op_list_free(&timeline->notes);
	op_pool_free(&timeline->names);
	op_pool_free(&timeline->details);
	op_pool_free(&timeline->task_keys);
	free(timeline);
}

void pp_timeline_note(struct pp_timeline *timeline, const char *text)
{
	if (op_list_add(&timeline->notes, text))
		timeline->failure = ENOMEM;
}

/* These return NULL after a failure. */

static struct pp_task *task_of(struct pp_timeline *timeline, const struct pp_when *when)
{
	struct pp_task task = { when->task, .cpu = when->task ? PP_TIMELINE_NO_CPU : when->cpu };
	uint32_t key[] = { task.id, task.cpu };

	if (timeline->failure)
		return NULL;
	uint32_t id = op_pool_add(&timeline->task_keys, key, sizeof(key));

	if (!id || (id > timeline->tasks.len && op_vec_push(&timeline->tasks, task))) {
		timeline->failure = ENOMEM;
		return NULL;
	}
	struct pp_task *found = &timeline->tasks.at[id - 1];

	found->name = intern(timeline, &timeline->names, when->task_name) ?: found->name;
	return found;
}

static struct pp_timed *add(struct pp_timeline *timeline, enum pp_record_kind kind,
			    const struct pp_when *when, const struct pp_task *task)
{
	__auto_type records = &timeline->records;

	if (records->len >= MAX_RECORDS)
		timeline->failure = timeline->failure ?: E2BIG;
	if (timeline->failure)
		return NULL;
	/* The clocks of two CPUs may differ a little. */
	uint64_t time = OP_MAX(when->time, records->len ? records->at[records->len - 1].time : 0);
	struct pp_timed *record = op_vec_add(records);

	if (record)
		*record = (struct pp_timed){ time, .cpu = when->cpu, .kind = kind,
					     .task = task ? (uint32_t)(task - timeline->tasks.at)
							  : 0 };
	else
		timeline->failure = ENOMEM;
	return record;
}

void pp_timeline_event(struct pp_timeline *timeline, const struct pp_when *when, const char *name,
		       const char *details)
{
	struct pp_timed *record = add(timeline, PP_RECORD_EVENT, when, task_of(timeline, when));

	if (!record)
		return;
	record->name = intern(timeline, &timeline->names, name);
	record->details = intern(timeline, &timeline->details, details);
}

void pp_timeline_switch(struct pp_timeline *timeline, const struct pp_when *when)
{
	add(timeline, PP_RECORD_SWITCH, when, task_of(timeline, when));
}

void pp_timeline_loss(struct pp_timeline *timeline, const struct pp_when *when, uint64_t count)
{
	struct pp_timed *record = add(timeline, PP_RECORD_LOSS, when, NULL);

	if (record)
		record->amount = count;
	timeline->lost = op_add_saturated(timeline->lost, count);
	timeline->lost_more |= !count;
}

void pp_timeline_total_loss(struct pp_timeline *timeline, uint64_t count, bool more)
{
	timeline->lost = count;
	timeline->lost_more = more;
}

void pp_timeline_enter(struct pp_timeline *timeline, const struct pp_when *when, const char *name,
		       const char *details)
{
	struct pp_task *task = task_of(timeline, when);
	struct pp_timed *record = add(timeline, PP_RECORD_ENTER, when, task);

	if (!task || !record)
		return;
	record->name = intern(timeline, &timeline->names, name);
	record->details = intern(timeline, &timeline->details, details);
	task->last_call = record->time;
	if (op_vec_push(&task->open, timeline->records.len - 1))
		timeline->failure = ENOMEM;
}

static struct pp_timed *end_call(struct pp_timeline *timeline, enum pp_record_kind kind,
				 const struct pp_when *when, struct pp_task *task)
{
	struct pp_timed *record = task && task->open.len ? add(timeline, kind, when, task) : NULL;

	if (!record)
		return NULL;
	struct pp_timed *entry = &timeline->records.at[task->open.at[--task->open.len]];

	record->name = entry->name;
	if (kind == PP_RECORD_LEAVE) {
		task->last_call = record->time;
	} else {
		entry->kind = PP_RECORD_ENTER_FOREVER;
		record->amount = record->time - OP_MIN(task->last_call, record->time);
	}
	return record;
}

void pp_timeline_leave(struct pp_timeline *timeline, const struct pp_when *when,
		       const char *details)
{
	struct pp_timed *record =
		end_call(timeline, PP_RECORD_LEAVE, when, task_of(timeline, when));

	if (record)
		record->details = intern(timeline, &timeline->details, details);
}

void pp_timeline_still_open(struct pp_timeline *timeline, const struct pp_when *when)
{
	struct pp_task *task = task_of(timeline, when);

	if (task)
		task->last_call = OP_MAX(task->last_call, when->time);
}

void pp_timeline_abandon(struct pp_timeline *timeline, const struct pp_when *when)
{
	end_call(timeline, PP_RECORD_ABANDON, when, task_of(timeline, when));
}

int pp_timeline_write(struct pp_timeline *timeline, enum pp_timeline_format format, FILE *out,
		      struct op_error *error)
{
	bool page = format == PP_TIMELINE_HTML;

	op_vec_each(task, &timeline->tasks)
		while (end_call(timeline, PP_RECORD_ABANDON,
				&(struct pp_when){ .cpu = PP_TIMELINE_NO_CPU }, task))
			;
	if (timeline->failure == E2BIG || (page && timeline->records.len > MAX_RECORDS_OF_PAGE))
		return op_fail(
			error, E2BIG,
			"this timeline would pass the limit of %d million events, entries and "
			"returns, or of %d MiB of text. Choose fewer with a filter.",
			(page ? MAX_RECORDS_OF_PAGE : MAX_RECORDS) / 1000000, MAX_TEXT >> 20);
	if (timeline->failure ||
	    (page ? pp_timeline_write_page : pp_timeline_write_events)(timeline, out))
		return op_fail_memory(error);
	return 0;
}
