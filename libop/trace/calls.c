// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/calls.h"

#include "libop/base/clock.h"

/* Too short for a task to move to another CPU, run there and come back. */
#define ROUND_TRIP (5 * OP_MICROSECOND)
/* The kernel reads its clock for a call before it stamps the entry, and may be held up between. */
#define STAMP_DELAY (100 * OP_MILLISECOND)

struct op_cpu_history {
	uint32_t task;
	uint64_t tenure; /* changes whenever the CPU is seen to leave a task */
	uint64_t gaps;
	bool shows_switches;
};

int op_calls_init(struct op_calls *calls, struct op_trace_reader *reader,
		  struct op_call_observer observer, struct op_error *error)
{
	*calls = (struct op_calls){
		.reader = reader,
		.observer = observer,
		.histories = calloc(reader->file->extents.len + 1, sizeof(*calls->histories)),
	};
	return calls->histories ? 0 : op_fail_memory(error);
}

void op_calls_free(struct op_calls *calls)
{
	op_vec_each(stack, &calls->stacks)
		op_vec_free(&stack->open);
	op_vec_free(&calls->stacks);
	op_map_free(&calls->stack_of_task);
	free(calls->histories);
	calls->histories = NULL;
}

/* Each CPU has an idle task of its own. */
static uint64_t key_of(const struct op_trace_record *record)
{
	return record->task ? (uint64_t)record->instance << 32 | record->task
			    : UINT64_C(1) << 63 | record->stream;
}

struct op_call_stack *op_calls_stack(struct op_calls *calls, const struct op_trace_record *record)
{
	struct op_map_slot *slot = op_map_find(&calls->stack_of_task, key_of(record));

	return slot ? &calls->stacks.at[slot->number] : NULL;
}

static struct op_call_stack *add_stack(struct op_calls *calls, const struct op_trace_record *record)
{
	struct op_call_stack *stack = op_vec_add(&calls->stacks);
	struct op_map_slot *slot = stack ? op_map_put(&calls->stack_of_task, key_of(record)) : NULL;

	if (!slot)
		return NULL;
	slot->number = calls->stacks.len - 1;
	stack->instance = record->instance;
	stack->task = record->task;
	return stack;
}

static void abandon(struct op_calls *calls, struct op_call_stack *stack)
{
	if (stack->open.len && calls->observer.abandon)
		calls->observer.abandon(calls->observer.context, stack);
	op_vec_each(call, &stack->open)
		calls->unfinished += call->wanted;
	stack->open.len = 0;
}

void op_calls_finish(struct op_calls *calls)
{
	op_vec_each(stack, &calls->stacks)
		abandon(calls, stack);
}

/* Whether records of the task may be missing between its last one and this. */
static bool may_have_gap(const struct op_calls *calls, const struct op_call_stack *stack,
			 const struct op_trace_record *record)
{
	const struct op_trace_gaps *gaps = &calls->reader->gaps[record->instance];
	const struct op_cpu_history *history = &calls->histories[record->stream];

	if (!gaps->open && gaps->closed == stack->gaps_closed)
		return false;
	if (stack->stream != record->stream || stack->stream_gaps != history->gaps)
		return true;
	if (!record->task)
		return false;
	if (stack->tenure != history->tenure)
		return true;
	return !history->shows_switches &&
	       (calls->reader->file->instances.at[record->instance].in_ticks ||
		record->time - stack->time >= ROUND_TRIP);
}

static struct op_call describe(const struct op_trace_record *record, bool wanted)
{
	int64_t depth = (int32_t)op_trace_known(record, OP_CALL_DEPTH);

	return (struct op_call){
		.function = op_trace_known(record, OP_CALL_FUNCTION),
		.time = record->time,
		.depth = (uint32_t)(depth < 0 ? 0 : OP_MIN(depth, OP_MAX_CALL_DEPTH)),
		.cpu = record->cpu,
		.task_name = record->task_name,
		.wanted = wanted,
	};
}

static int enter(struct op_calls *calls, struct op_call_stack *stack, struct op_call call)
{
	size_t open = stack->open.len;

	/* An interrupt that comes while a call returns has that call's own depth. */
	if (open == OP_MAX_CALL_DEPTH || (open && call.depth < stack->open.at[open - 1].depth))
		abandon(calls, stack);
	call.has_entry = true;
	call.serial = calls->entries++;
	if (op_vec_push(&stack->open, call))
		return -1;
	if (calls->observer.enter)
		calls->observer.enter(calls->observer.context, stack,
				      &stack->open.at[stack->open.len - 1]);
	return 0;
}

/* Under tracing_thresh, the kernel records only exits. */
static bool records_entries(struct op_calls *calls)
{
	OP_GUARD(op_trace_reader_free) struct op_trace_reader scout = { 0 };
	struct op_trace_file *file = calls->reader->file;
	const struct op_trace_record *record;
	unsigned damages = file->damages;
	struct op_error ignored;

	if (calls->entries || calls->scanned)
		return calls->entries || calls->file_has_entries;
	calls->scanned = true;
	op_warn_mute(true);
	if (!op_trace_reader_init(&scout, file, &ignored))
		while (!calls->file_has_entries && !op_trace_read(&scout, &record, &ignored) &&
		       record)
			calls->file_has_entries =
				record->type && record->type->role == OP_ROLE_ENTRY;
	op_warn_mute(false);
	file->damages = damages;
	return calls->file_has_entries;
}

/* Whether the kernel's figure can stand for a call whose entry is not in the trace. */
static bool stands_alone(struct op_calls *calls, const struct op_trace_record *exit,
			 uint64_t duration)
{
	const struct op_trace_gaps *gaps = &calls->reader->gaps[exit->instance];

	return !gaps->open && duration <= exit->time &&
	       exit->time - duration >= gaps->last_closed_at && !records_entries(calls);
}

static bool agrees_with_stamps(const struct op_calls *calls, const struct op_call *call,
			       const struct op_trace_record *exit)
{
	const struct op_trace_file *file = calls->reader->file;
	uint64_t span = exit->time > call->time ? exit->time - call->time : 0;

	if (file->instances.at[exit->instance].in_ticks)
		return !file->unmarked_losses;
	/* Where gaps have no marks, a shorter time gives away the exit of a later call. */
	if (file->unmarked_losses && op_add_saturated(call->duration, ROUND_TRIP) < span)
		return false;
	return call->duration <= op_add_saturated(span, STAMP_DELAY);
}

static void charge_callers(struct op_call_stack *stack, const struct op_call *call)
{
	size_t at = stack->open.len - 1;

	if (at)
		stack->open.at[at - 1].in_callees += call->duration;
	while (at--)
		if (stack->open.at[at].function == call->function) {
			stack->open.at[at].in_recursion +=
				call->wanted ? call->duration : call->in_recursion;
			break;
		}
}

static void leave(struct op_calls *calls, struct op_call_stack *stack,
		  const struct op_trace_record *record, struct op_call exit)
{
	struct op_call *call = stack->open.len ? &stack->open.at[stack->open.len - 1] : NULL;
	uint64_t start = op_trace_known(record, OP_CALL_START);
	uint64_t end = op_trace_known(record, OP_CALL_END);

	exit.duration = end - start;
	if (call)
		call->duration = exit.duration;
	if (call && call->function == exit.function && call->depth == exit.depth && end >= start &&
	    agrees_with_stamps(calls, call, record)) {
		call->has_duration = true;
		charge_callers(stack, call);
	} else {
		abandon(calls, stack);
		call = &exit;
		call->has_duration = end >= start && stands_alone(calls, record, call->duration);
		calls->untimed += call->wanted && !call->has_duration;
	}
	if (calls->observer.leave)
		calls->observer.leave(calls->observer.context, stack, call);
	stack->open.len -= call->has_entry;
}

int op_calls_feed(struct op_calls *calls, const struct op_trace_record *record, bool wanted,
		  struct op_error *error)
{
	struct op_cpu_history *history = &calls->histories[record->stream];

	if (record->kind != OP_TRACE_EVENT) {
		history->gaps++;
		return 0;
	}
	enum op_trace_role role = record->type->role;

	history->tenure += history->task != record->task || role == OP_ROLE_SWITCH;
	history->shows_switches |= role == OP_ROLE_SWITCH;
	history->task = record->task;
	if (role != OP_ROLE_ENTRY && role != OP_ROLE_EXIT)
		return 0;
	struct op_call_stack *stack = op_calls_stack(calls, record) ?: add_stack(calls, record);

	if (!stack)
		return op_fail_memory(error);
	if (may_have_gap(calls, stack, record))
		abandon(calls, stack);
	stack->cpu = record->cpu;
	stack->stream = record->stream;
	stack->time = record->time;
	stack->tenure = history->tenure;
	stack->stream_gaps = history->gaps;
	stack->gaps_closed = calls->reader->gaps[record->instance].closed;
	if (role == OP_ROLE_ENTRY)
		return enter(calls, stack, describe(record, wanted)) ? op_fail_memory(error) : 0;
	leave(calls, stack, record, describe(record, wanted));
	return 0;
}
