// SPDX-License-Identifier: GPL-2.0-or-later
/* `opcalls replay`: the calls as a tree, in the order of time. */
#include <inttypes.h>

#include "libop/base/clock.h"
#include "utils/calls/verbs.h"
#include "utils/calls/view.h"

enum {
	FLUSH_SIZE = 64 << 10,
	NUMBERS_SIZE = 128, /* of the fields that are no names, and the bar */
	TASK_WIDTH = 15,
	MODULE_WIDTH = 16,
};

enum field {
	DURATION = 1,
	TID = 2,
	TIME = 4,
	DELTA = 8,
	ELAPSED = 16,
	TASK = 32,
	MODULE = 64,
};

/* What was printed last for a TID. */
struct shown {
	uint64_t time, fibre;
	uint32_t tid, process;
	char label[16];
	size_t label_size;
};

struct replay {
	struct view view;
	unsigned fields;
	struct op_buf out;
	uint64_t origin;
	struct op_map tasks;
	struct shown *task;

	/* An entry waits for the next event, which may be its return. */
	bool has_entry;
	struct op_call_event entry;
	struct op_buf arguments;

	struct op_buf remaining; /* the list of calls that never returned */
	uint32_t remaining_lane;
};

static const struct poptOption options[] = {
	{ "output-fields", 'f', POPT_ARG_STRING, NULL, 'f',
	  "duration, tid, time, delta, elapsed, task, module or none; +FIELD adds to the first two",
	  "FIELD,..." },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)view_options, 0, NULL, NULL },
	POPT_TABLEEND,
};

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	static const struct op_keyword fields[] = {
		{ "duration", DURATION }, { "tid", TID },	  { "time", TIME },
		{ "delta", DELTA },	  { "elapsed", ELAPSED }, { "task", TASK },
		{ "module", MODULE },	  { "none", 0 },	  { NULL, 0 },
	};
	struct replay *replay = context;

	if (key != 'f')
		return view_handle(&replay->view, key, value, error);
	if (op_cli_keywords("-f", value + (*value == '+'), fields, &replay->fields, error))
		return -1;
	replay->fields |= *value == '+' ? DURATION | TID : 0;
	return 0;
}

static inline void put(struct op_buf *out, const char *text)
{
	op_buf_put(out, text, strlen(text));
}

static void put_header(struct replay *replay)
{
	static const char *const titles[] = { " DURATION ",	 "   TID  ",   "     TIMESTAMP    ",
					      " TIMEDELTA",	 "  ELAPSED ", "      TASK NAME",
					      "     MODULE NAME" };
	const char *before = "#";

	for (size_t i = 0; i < OP_COUNT(titles); i++) {
		if (replay->fields & 1U << i) {
			op_buf_printf(&replay->out, "%s%s", before, titles[i]);
			before = " ";
		}
	}
	if (replay->fields)
		put(&replay->out, "   FUNCTION\n");
}

/* uftrace leaves a time of 0 blank. Here that is a duration, so a blank is for none. */
static char *write_time(char *to, bool is_known, uint64_t time)
{
	*to++ = ' ';
	return is_known ? view_write_time(to, time) : mempcpy(to, "          ", VIEW_TIME_WIDTH);
}

static void put_column(struct op_buf *out, const char *text, int width)
{
	size_t size = strnlen(text, (size_t)width);

	op_buf_printf(out, " %*s", width - (int)size, "");
	op_put_printable(out, text, size);
}

static void put_fields(struct replay *replay, const struct op_call_event *event,
		       const uint64_t *duration)
{
	const struct op_calls_reader *reader = &replay->view.reader;
	char *start = (char *)op_buf_reserve(&replay->out, NUMBERS_SIZE), *to = start;
	struct shown *task = replay->task;
	uint64_t time = event->time;

	if (!start)
		return;
	if (replay->fields & DURATION)
		to = write_time(to, duration, duration ? *duration : 0);
	if (replay->fields & TID) {
		memcpy(to, task->label, sizeof(task->label));
		to += task->label_size;
	}
	if (replay->fields & TIME)
		to += sprintf(to, " %8" PRIu64 ".%09" PRIu64, time / OP_SECOND, time % OP_SECOND);
	if (replay->fields & DELTA)
		to = write_time(to, task->time, time - OP_MIN(task->time, time));
	if (replay->fields & ELAPSED)
		to = write_time(to, true, time - OP_MIN(replay->origin, time));
	replay->out.len += (size_t)(to - start);
	task->time = time;
	if (replay->fields & TASK)
		put_column(&replay->out,
			   op_calls_task_name(reader, event->process, event->tid, time),
			   TASK_WIDTH);
	if (replay->fields & MODULE)
		put_column(&replay->out,
			   event->symbol ? op_calls_module_of(reader, event->symbol) : "[event]",
			   MODULE_WIDTH);
}

static void begin_line(struct replay *replay, const struct op_call_event *event,
		       const uint64_t *duration)
{
	size_t indent = event->depth < VIEW_MAX_INDENT ? 2 * (size_t)event->depth : 0;

	put_fields(replay, event, duration);
	char *start = (char *)op_buf_reserve(&replay->out, indent + 3), *to = start;

	if (!start)
		return;
	if (replay->fields)
		to = mempcpy(to, " | ", 3);
	memset(to, ' ', indent);
	replay->out.len += (size_t)(to - start) + indent;
	if (event->depth >= VIEW_MAX_INDENT)
		op_buf_printf(&replay->out, "[%" PRIu32 "] ", event->depth);
}

static void put_name(struct op_buf *out, const struct op_call_event *event)
{
	op_buf_put(out, event->symbol->function->name, event->symbol->function->name_size);
}

static bool is_scheduling(const struct op_call_event *event)
{
	return event->symbol->flags & OP_CALLS_IS_SCHEDULING;
}

static void put_call(struct replay *replay, const uint64_t *duration)
{
	begin_line(replay, &replay->entry, duration);
	put_name(&replay->out, &replay->entry);
	if (!replay->arguments.len) {
		if (replay->view.functions.style != OP_NAMES_FULL ||
		    !strchr(replay->entry.symbol->function->name, '('))
			put(&replay->out, "()");
		return;
	}
	put(&replay->out, "(");
	op_buf_put(&replay->out, replay->arguments.data, replay->arguments.len);
	put(&replay->out, ")");
}

/* Returns whether there is one. */
static bool put_result(struct replay *replay, const struct op_call_event *event)
{
	size_t before = replay->out.len;

	if (!event->values.at)
		return false;
	put(&replay->out, " = ");
	view_put_values(&replay->view, event, &replay->out);
	if (replay->out.len == before + 3)
		replay->out.len = before;
	return replay->out.len > before;
}

static void put_entry(struct replay *replay)
{
	const struct op_call_event *entry = &replay->entry;

	if (!replay->has_entry)
		return;
	replay->has_entry = false;
	if (is_scheduling(entry)) {
		begin_line(replay, entry, NULL);
		op_buf_printf(&replay->out, "/* linux:sched-out%s */\n",
			      strchrnul(entry->symbol->function->name, ' '));
		return;
	}
	put_call(replay, NULL);
	put(&replay->out, entry->beginning == OP_BEGAN_HERE ? " {\n" : " { /* began earlier */\n");
}

static bool ends_leaf(const struct replay *replay, const struct op_call_event *event)
{
	return replay->has_entry && event->kind == OP_CALL_LEAVE &&
	       event->lane == replay->entry.lane && event->tid == replay->entry.tid &&
	       event->beginning == OP_BEGAN_HERE &&
	       (event->end == OP_CALL_RETURNED ||
		(is_scheduling(event) && event->end < OP_CALL_LOST));
}

static void put_leaf(struct replay *replay, const struct op_call_event *event)
{
	replay->has_entry = false;
	if (is_scheduling(event)) {
		begin_line(replay, &replay->entry, &event->duration);
		op_buf_printf(&replay->out, "/* %s */\n", event->symbol->function->name);
		return;
	}
	put_call(replay, &event->duration);
	put_result(replay, event);
	put(&replay->out, ";\n");
}

static void put_return(struct replay *replay, const struct op_call_event *event)
{
	static const char *const ends[] = {
		[OP_CALL_RETURNED] = " */\n",
		[OP_CALL_UNWOUND] = ": unwound */\n",
		[OP_CALL_ESTIMATED] = ": estimated */\n",
		[OP_CALL_LOST] = ": return lost */\n",
	};
	/* A child's first line is the return of fork(), of which it has seen next to nothing. */
	bool is_timed = event->end != OP_CALL_LOST && event->beginning != OP_BEGAN_SOMETIME &&
			(event->beginning != OP_BEGAN_IN_PARENT || replay->task->time);

	begin_line(replay, event, is_timed ? &event->duration : NULL);
	if (is_scheduling(event)) {
		put(&replay->out, "/* linux:sched-in");
		put(&replay->out, ends[is_timed ? OP_CALL_RETURNED : OP_CALL_LOST]);
		return;
	}
	put(&replay->out, "}");
	put(&replay->out, put_result(replay, event) ? "; /* " : " /* ");
	put_name(&replay->out, event);
	put(&replay->out, ends[event->end]);
}

static void put_gap(struct replay *replay, const struct op_call_event *event)
{
	begin_line(replay, event, NULL);
	if (event->kind == OP_CALL_LATE)
		put(&replay->out, "/* earlier calls are not in the trace */\n");
	else if (event->lost)
		op_buf_printf(&replay->out, "/* gap: %" PRIu64 " record%s lost */\n", event->lost,
			      event->lost == 1 ? "" : "s");
	else
		put(&replay->out, "/* gap: records are missing */\n");
}

static void put_switch(struct replay *replay, const struct op_call_event *event)
{
	struct op_call_event place = *event;

	place.symbol = NULL;
	place.depth += event->kind == OP_CALL_LEAVE;
	begin_line(replay, &place, NULL);
	op_buf_printf(&replay->out, "/* switched to fibre %" PRIu64 " */\n", event->fibre);
	replay->task->fibre = event->fibre;
}

static void note_remaining(struct replay *replay, const struct op_call_event *event)
{
	struct op_buf *list = &replay->remaining;

	if (is_scheduling(event) ||
	    replay->view.reader.processes.at[event->process].how == OP_ENDED_BY_EXEC)
		return;
	if (!list->len || replay->remaining_lane != event->lane) {
		op_buf_printf(list, "%stask: %" PRIu32, list->len ? "\n" : "", event->tid);
		if (event->fibre)
			op_buf_printf(list, ", fibre %" PRIu64, event->fibre);
		put(list, "\n");
	}
	replay->remaining_lane = event->lane;
	op_buf_printf(list, "[%" PRIu32 "] %s\n", event->depth, event->symbol->function->name);
}

/* -1 without memory. */
static int turn_to_task(struct replay *replay, const struct op_call_event *event)
{
	if (!replay->task || replay->task->tid != event->tid) {
		struct op_map_slot *slot = op_map_put(&replay->tasks, event->tid);

		if (!slot || (!slot->pointer && !(slot->pointer = calloc(1, sizeof(struct shown)))))
			return -1;
		replay->task = slot->pointer;
	}
	struct shown *task = replay->task;

	if (!task->label_size) {
		task->tid = event->tid;
		task->label_size = (size_t)sprintf(task->label, " [%6" PRIu32 "]", event->tid);
	}
	if (task->process != event->process)
		task->fibre = 0;
	task->process = event->process;
	replay->origin = replay->origin ?: event->time;
	return 0;
}

static int flush(struct replay *replay, struct op_error *error)
{
	struct op_buf *out = &replay->out;

	if (out->failed || replay->arguments.failed || replay->remaining.failed)
		return op_fail_memory(error);
	if (out->len && fwrite(out->data, 1, out->len, stdout) != out->len)
		return op_fail_errno(error, "cannot write the output");
	out->len = 0;
	return 0;
}

static int visit(void *context, const struct op_call_event *event, struct op_error *error)
{
	struct replay *replay = context;

	if (replay->out.len >= FLUSH_SIZE && flush(replay, error))
		return -1;
	if (ends_leaf(replay, event)) {
		put_leaf(replay, event);
		return 0;
	}
	put_entry(replay);
	if (event->kind == OP_CALL_LEAVE && event->end == OP_CALL_OPEN) {
		note_remaining(replay, event);
		return 0;
	}
	if (turn_to_task(replay, event))
		return op_fail_memory(error);
	if (event->fibre != replay->task->fibre)
		put_switch(replay, event);
	if (event->kind == OP_CALL_LEAVE) {
		put_return(replay, event);
	} else if (event->kind == OP_CALL_GAP || event->kind == OP_CALL_LATE) {
		put_gap(replay, event);
	} else if (event->kind == OP_CALL_ENTER && event->beginning != OP_BEGAN_IN_PARENT) {
		replay->has_entry = true;
		replay->entry = *event;
		replay->arguments.len = 0;
		view_put_values(&replay->view, event, &replay->arguments);
	}
	return 0;
}

static void put_ending(struct replay *replay)
{
	struct op_buf *out = &replay->out;
	const char *before = replay->remaining.len ? "" : "\n";

	if (replay->remaining.len) {
		put(out, "\nopcalls stopped tracing with remaining functions\n"
			 "================================================\n");
		op_buf_put(out, replay->remaining.data, replay->remaining.len);
		put(out, "\n");
	}
	op_vec_each(process, &replay->view.reader.processes) {
		const char *name = op_base_name(process->program);

		if (process->how != OP_ENDED_BY_SIGNAL)
			continue;
		op_buf_printf(out, "%sprocess %" PRIu32 " (", before, process->pid);
		op_put_printable(out, name, strlen(name));
		put(out, ") ");
		view_put_ending(out, process);
		put(out, "\n");
		before = "";
	}
}

static void replay_free(struct replay *replay)
{
	view_free(&replay->view);
	op_map_each(slot, &replay->tasks)
		free(slot->pointer);
	op_map_free(&replay->tasks);
	op_buf_free(&replay->out);
	op_buf_free(&replay->arguments);
	op_buf_free(&replay->remaining);
}

int opcalls_replay(int argc, char **argv, int *status, struct op_error *error)
{
	static const struct op_command_line command = { "opcalls replay", "[OPTION...]", options,
							handle, false };
	OP_GUARD(replay_free) struct replay replay = { .fields = DURATION | TID };
	const struct op_calls_reader *reader = &replay.view.reader;

	(void)status;
	if (view_open(&replay.view, &command, argc, argv, &replay, 0, error))
		return -1;
	if (replay.view.help)
		return 0;
	replay.origin = reader->processes.len > 1 ? reader->processes.at[1].start : 0;
	put_header(&replay);
	if (view_walk(&replay.view, visit, &replay, error))
		return -1;
	put_entry(&replay);
	put_ending(&replay);
	return flush(&replay, error) ?: view_finish(&replay.view, false, error);
}
