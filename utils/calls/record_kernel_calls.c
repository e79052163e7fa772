// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_kernel_calls.h"

#include <fnmatch.h>
#include <string.h>

#include "libop/calls_writer/side.h"
#include "libop/trace/calls.h"
#include "libopcalls/abi.h"

enum role {
	ORDINARY,
	MUTED,
	CHORE,	 /* as an outermost call it says nothing, and is muted */
	SOFTIRQ, /* muted, unless the task itself has raised it */
	RUNS_SOFTIRQS,
	SETS_MASK,
	/* Any call between these two would end the scheduling event that they record. */
	SWITCHES_OUT,
	SWITCHES_IN,
};

static const struct {
	const char *glob;
	enum role role;
} roles[] = {
	/* The kernel leaves out the handler of an interrupt, but not what surrounds it. */
	{ "irq_enter", MUTED },
	{ "irq_enter_rcu", MUTED },
	{ "irq_exit", MUTED },
	{ "irq_exit_rcu", MUTED },
	{ "__irq_exit_rcu", MUTED },
	{ "tick_irq_enter", MUTED },
	{ "tick_nohz_irq_exit", MUTED },
	{ "idle_cpu", MUTED },
	{ "handle_softirqs", SOFTIRQ },
	{ "__do_softirq", SOFTIRQ },
	{ "do_softirq*", RUNS_SOFTIRQS },
	{ "__local_bh_enable_ip", RUNS_SOFTIRQS },
	/* These surround each page fault, or follow each switch. */
	{ "lock_vma_under_rcu", CHORE },
	{ "lock_mm_and_find_vma", CHORE },
	{ "find_vma", CHORE },
	{ "down_read_trylock", CHORE },
	{ "up_read", CHORE },
	{ "__cond_resched", CHORE },
	{ "__rcu_read_*lock", CHORE },
	{ "mem_cgroup_handle_over_high", CHORE },
	{ "blkcg_maybe_throttle_current", CHORE },
	{ "__rseq_handle_notify_resume", CHORE },
	{ "switch_fpu_return", CHORE },
	/* The tracing of the runtime's marks causes these. */
	{ "syscall_trace_*", MUTED },
	{ "syscall_exit_work", MUTED },
	{ "*_sys_rt_sigprocmask", SETS_MASK },
	/* Where the vDSO cannot read the clock, the runtime makes this call for each record. */
	{ "*_sys_clock_gettime", MUTED },
	{ "__perf_event_task_sched_out", SWITCHES_OUT },
	{ "__perf_event_task_sched_in", SWITCHES_IN },
	{ "finish_task_switch*", SWITCHES_IN },
};

struct function {
	const char *name;
	enum role role;
	uint32_t symbol; /* 0 until it is written */
};

struct converter {
	struct op_trace_file *file;
	const struct record_kernel_globs *globs;
	struct op_table_maker *maker;
	struct op_calls_side side;
	struct op_map functions; /* by address */
	struct op_map switching; /* from a TID to the depth at which it is being switched */
	/* From a TID to twice the depth of the runtime's work, plus 1 while a mark's call is due.
	 */
	struct op_map working;
	struct op_map gaps; /* from a CPU's stream to the events lost before its next one */
	uint64_t lost;

	/* Of the record at hand. */
	uint64_t time;
	bool follows_gap;
};

static void converter_free(struct converter *converter)
{
	op_side_free(&converter->side);
	op_map_each(slot, &converter->functions)
		free(slot->pointer);
	op_map_free(&converter->functions);
	op_map_free(&converter->switching);
	op_map_free(&converter->working);
	op_map_free(&converter->gaps);
}

static struct op_map_slot *put(struct converter *converter, struct op_map *map, uint64_t key)
{
	struct op_map_slot *slot = op_map_put(map, key);

	if (!slot)
		converter->side.writer->failure = ENOMEM;
	return slot;
}

static bool matches(const struct op_list *globs, const char *name)
{
	op_vec_each(glob, globs)
		if (fnmatch(*glob, name, 0) == 0)
			return true;
	return false;
}

static enum role role_of(const struct record_kernel_globs *globs, const char *name)
{
	enum role role = ORDINARY;

	if (matches(&globs->muted, name))
		return MUTED;
	for (size_t i = 0; i < OP_COUNT(roles) && !role; i++)
		if (fnmatch(roles[i].glob, name, 0) == 0)
			role = roles[i].role;
	if (role <= SOFTIRQ && (matches(&globs->roots, name) || op_list_has(&globs->only, name)))
		return ORDINARY;
	return role;
}

/* An address never stands for a name, since it would tell readers where the kernel lies. */
static struct function *function_at(struct converter *converter, uint64_t address)
{
	struct op_map_slot *slot = put(converter, &converter->functions, address);

	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	const struct op_trace_symbol *symbol = op_trace_symbol(&converter->file->names, address);
	const char *name = symbol ? symbol->name : "<kernel>";
	struct function *function = slot->pointer = malloc(sizeof(*function));

	if (function)
		*function =
			(struct function){ .name = name, .role = role_of(converter->globs, name) };
	else
		converter->side.writer->failure = ENOMEM;
	return function;
}

/* Whether the call is a part of a switch. One outside it shows that its end was missed. */
static bool is_switching(struct converter *converter, uint32_t task, const struct op_call *call)
{
	const struct op_map_slot *slot = op_map_find(&converter->switching, task);

	if (slot && call->depth >= slot->number)
		return true;
	op_map_remove(&converter->switching, task);
	return false;
}

static void take_mark(struct converter *converter, const struct op_trace_record *record)
{
	const struct op_trace_field *how = op_trace_field(record->type, "how");
	struct op_map_slot *slot = how ? put(converter, &converter->working, record->task) : NULL;

	if (!slot)
		return;
	uint64_t depth = slot->number / 2;

	if (op_trace_number(record, how) >> 32 == OPC_WORK_BEGINS >> 32)
		depth++;
	else if (depth)
		depth--;
	slot->number = 2 * depth + 1;
}

static bool is_for_runtime(struct converter *converter, uint32_t task, enum role role)
{
	struct op_map_slot *slot = op_map_find(&converter->working, task);

	if (!slot || role != SETS_MASK)
		return slot && slot->number > 1;
	slot->number &= ~UINT64_C(1);
	if (!slot->number)
		op_map_remove(&converter->working, task);
	return true;
}

/* An interrupt that comes while a call returns has that call's depth, and is no callee of it. */
static bool is_muted(struct converter *converter, const struct op_call_stack *stack,
		     const struct op_call *call, enum role role)
{
	const struct op_call *caller =
		stack->open.len > 1 && call[-1].depth < call->depth ? call - 1 : NULL;

	if (caller && !caller->announced)
		return true;
	if (role != SOFTIRQ)
		return role == MUTED || (role == CHORE && !call->depth);
	const struct function *outer = caller ? function_at(converter, caller->function) : NULL;

	return !outer || outer->role != RUNS_SOFTIRQS;
}

static void on_enter(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct converter *converter = context;
	struct function *function = function_at(converter, call->function);

	if (!function || is_switching(converter, stack->task, call) ||
	    is_for_runtime(converter, stack->task, function->role) ||
	    is_muted(converter, stack, call, function->role))
		return;
	if (function->role == SWITCHES_OUT) {
		struct op_map_slot *slot = put(converter, &converter->switching, stack->task);

		if (slot)
			slot->number = call->depth;
	}
	if (function->role == SWITCHES_OUT || function->role == SWITCHES_IN)
		return;
	if (!function->symbol)
		function->symbol = op_table_define_symbol(converter->maker, OP_CALLS_IS_KERNEL,
							  function->name);
	op_side_call(&converter->side, stack->task, call->time, function->symbol);
	call->announced = true;
}

static void on_leave(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct converter *converter = context;
	const struct function *function = function_at(converter, call->function);

	if (call->announced)
		op_side_return(&converter->side, stack->task, converter->time);
	if (is_switching(converter, stack->task, call) && function && function->role == SWITCHES_IN)
		op_map_remove(&converter->switching, stack->task);
}

static void on_abandon(void *context, struct op_call_stack *stack)
{
	struct converter *converter = context;
	bool is_written = false;

	op_vec_each(call, &stack->open)
		is_written |= call->announced;
	if (is_written && !converter->follows_gap)
		op_side_lose(&converter->side, stack->task, 0);
	op_map_remove(&converter->switching, stack->task);
}

/* A CPU's gap is marked in the task that runs there next, even if that has no open call. */
static void mark_gap(struct converter *converter, const struct op_trace_record *record)
{
	struct op_map_slot *gap = record->kind == OP_TRACE_EVENT
					  ? op_map_find(&converter->gaps, record->stream)
					  : put(converter, &converter->gaps, record->stream);

	converter->follows_gap = gap && record->kind == OP_TRACE_EVENT;
	if (converter->follows_gap) {
		op_side_lose(&converter->side, record->task, gap->number);
		op_map_remove(&converter->switching, record->task);
		op_map_remove(&converter->gaps, record->stream);
	} else if (gap) {
		gap->number += record->lost;
		converter->lost += record->lost;
		op_map_free(&converter->working); /* the mark of an end may be lost */
	}
}

/* A call that ends its task never returns. Any other has lost its return to a later gap. */
static void end_open_calls(struct converter *converter, struct op_calls *calls)
{
	converter->follows_gap = false;
	op_vec_each(stack, &calls->stacks) {
		const struct op_trace_gaps *gaps = &calls->reader->gaps[stack->instance];

		if (gaps->open || gaps->closed != stack->gaps_closed ||
		    converter->file->unmarked_losses)
			on_abandon(converter, stack);
	}
}

int record_kernel_calls(struct op_trace_file *file, const struct record_kernel_globs *globs,
			struct op_table_maker *maker, uint32_t *last_stream, uint64_t *lost,
			struct op_error *error)
{
	OP_GUARD(converter_free)
	struct converter converter = {
		.file = file,
		.globs = globs,
		.maker = maker,
		.side = { .writer = maker->writer, .level = OP_LEVEL_KERNEL },
	};
	OP_GUARD(op_trace_reader_free) struct op_trace_reader reader = { 0 };
	OP_GUARD(op_calls_free) struct op_calls calls = { 0 };
	const struct op_call_observer observer = { on_enter, on_leave, on_abandon, &converter };
	const struct op_trace_record *record;

	converter.side.last_stream = last_stream;
	if (op_trace_reader_init(&reader, file, error) ||
	    op_calls_init(&calls, &reader, observer, error))
		return -1;
	while (!maker->writer->failure) {
		if (op_trace_read(&reader, &record, error))
			return -1;
		if (!record)
			break;
		converter.time = record->time;
		mark_gap(&converter, record);
		if (record->kind == OP_TRACE_EVENT && record->type->role == OP_ROLE_NONE &&
		    strcmp(record->type->name, RECORD_KERNEL_MARK) == 0)
			take_mark(&converter, record);
		if (op_calls_feed(&calls, record, true, error))
			return -1;
	}
	end_open_calls(&converter, &calls);
	op_side_flush(&converter.side);
	*lost = OP_MAX(converter.lost, file->overwritten) + file->unmarked_losses;
	return 0;
}
