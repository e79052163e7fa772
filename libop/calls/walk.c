// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/walker.h"

enum {
	MAX_SIBLINGS = 16 /* beyond so many streams of one TID, they are not searched */
};

/* The tasks that have had one TID, and their streams. */
struct thread {
	struct op_walked_task *task; /* that has it now */
	struct source *sources;
	uint32_t count;
};

struct source {
	struct op_stream_reader in;
	struct op_walked_task *task; /* NULL for the kernel's levels */
	struct thread *thread;
	struct source *sibling;
	bool has_ended;
};

struct merger {
	struct op_walker walker;
	struct source *sources, **heap;
	struct thread *threads;
	struct op_walked_task *tasks;
	size_t source_count, heap_len;
	struct op_map thread_ids, task_ids;
	struct op_pool fibre_keys;
	OP_VEC(struct op_call_stack *) stacks, fibres; /* by lane, and by key */
	struct op_listing *listing;
	uint64_t now;
};

void op_walker_fail_memory(struct op_walker *walker)
{
	if (!walker->failed)
		walker->failed = op_fail_memory(walker->error);
}

bool op_walker_spend(struct op_walker *walker, size_t before, size_t after)
{
	walker->memory += after - before;
	if (walker->memory >> 20 >= OP_WALK_MAX_MEMORY_MIB && !walker->failed)
		walker->failed =
			op_fail(walker->error, E2BIG,
				"the calls and chunks that are open at one time in %s pass "
				"the limit of %d MiB. --tid chooses fewer tasks.",
				walker->walk->reader->path, OP_WALK_MAX_MEMORY_MIB);
	return !walker->failed;
}

void op_walker_visit(struct op_walker *walker, const struct op_call_event *event)
{
	if (!walker->failed)
		walker->failed = walker->walk->visit(walker->walk->context, event, walker->error);
}

const struct op_calls_symbol *op_walker_symbol(struct op_walker *walker, uint64_t id)
{
	if (id < OP_NARROW_SYMBOLS && walker->narrow[id])
		return walker->narrow[id];
	struct op_calls_symbol *symbol = op_calls_symbol_of(walker->walk->reader, id);

	if (!symbol->function && op_called_resolve(walker->walk->functions, symbol)) {
		op_walker_fail_memory(walker);
		return NULL;
	}
	if (id < OP_NARROW_SYMBOLS)
		walker->narrow[id] = symbol;
	return symbol;
}

/* These two return NULL after a failure. */

static struct op_call_stack *new_stack(struct merger *merger, struct op_walked_task *task,
				       uint64_t fibre)
{
	if (!op_walker_spend(&merger->walker, 0, 2 * sizeof(struct op_call_stack)))
		return NULL;
	struct op_call_stack *stack = malloc(sizeof(*stack));

	if (!stack || op_vec_push(&merger->stacks, stack)) {
		free(stack);
		op_walker_fail_memory(&merger->walker);
		return NULL;
	}
	*stack = (struct op_call_stack){ .fibre = fibre,
					 .lane = (uint32_t)merger->stacks.len - 1,
					 .task = task };
	return stack;
}

static struct op_call_stack *stack_of(struct merger *merger, struct op_walked_task *task,
				      uint64_t fibre)
{
	uint64_t key[] = { task->process, fibre };

	if (!fibre)
		return task->own;
	uint32_t id = op_pool_add(&merger->fibre_keys, key, sizeof(key));

	if (id && id <= merger->fibres.len)
		return merger->fibres.at[id - 1];
	struct op_call_stack *stack = id ? new_stack(merger, task, fibre) : NULL;

	if (stack && !op_vec_push(&merger->fibres, stack))
		return stack;
	op_walker_fail_memory(&merger->walker);
	return NULL;
}

/* Of steps at one time, returns come first, from the inside; then calls, from the outside. */
static int rank_of(const struct source *source)
{
	enum op_step_kind kind = source->in.step.kind;
	int level = (int)source->in.stream->level;

	if (kind == OP_STEP_BEGIN || kind == OP_STEP_END)
		return kind == OP_STEP_BEGIN ? -OP_LEVELS : OP_LEVELS;
	return kind >= OP_STEP_RETURN && kind <= OP_STEP_ESTIMATED ? -level : level;
}

static bool precedes(const struct source *a, const struct source *b)
{
	if (a->in.step.time != b->in.step.time)
		return a->in.step.time < b->in.step.time;
	return (rank_of(a) - rank_of(b) ?: OP_COMPARE(a, b)) < 0;
}

static void sift_down(struct merger *merger, size_t at)
{
	struct source **heap = merger->heap, *moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < merger->heap_len; at = child) {
		child += child + 1 < merger->heap_len && precedes(heap[child + 1], heap[child]);
		if (!precedes(heap[child], moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static void begin_gap(struct merger *merger, struct op_walked_task *task, unsigned level,
		      enum op_call_event_kind kind, uint64_t lost, uint64_t time)
{
	struct op_walker *walker = &merger->walker;

	if (kind == OP_CALL_LATE && level)
		return;
	walker->walk->gaps += kind == OP_CALL_GAP;
	walker->walk->late_tasks += kind == OP_CALL_LATE;
	op_stack_announce(walker, task->stack, kind, time, lost);
	op_stack_close(walker, task->stack, level ?: 1, OP_CALL_LOST, time);
	task->is_in_gap |= !level;
}

static bool read_listing(struct op_stream_reader *in, struct op_listing *listing)
{
	struct op_cursor body = in->step.body;

	listing->cause = op_cursor_varint(&body);
	listing->fibre = op_cursor_varint(&body);
	listing->depth = op_cursor_varint(&body);
	listing->count = op_cursor_varint(&body);
	if (listing->count > OP_MIN(listing->depth, OP_CALLS_MAX_LISTED) ||
	    listing->depth > UINT32_MAX)
		return false;
	for (uint64_t i = 0; i < listing->count && !body.failed; i++) {
		listing->calls[i].symbol = op_cursor_varint(&body);
		uint64_t age = op_cursor_varint(&body);

		listing->calls[i].start = op_stream_ns(in, in->ticks - OP_MIN(age, in->ticks));
	}
	return !body.failed;
}

static void switch_fibre(struct merger *merger, struct op_walked_task *task,
			 struct op_call_stack *to, bool is_seen, uint64_t time)
{
	struct op_walker *walker = &merger->walker;
	struct op_call_stack *from = task->stack;

	if (from->task == task) {
		if (is_seen)
			op_stack_charge(from, time);
		else if (from->len)
			from->calls[from->len].lacks_self = true;
		op_stack_close(walker, from, 1, OP_CALL_UNWOUND, time);
		if (!from->len)
			op_stack_release(walker, from);
	}
	task->stack = to;
	to->task = task;
	if (!walker->filters)
		op_stack_announce(walker, to, OP_CALL_SWITCH, time, 0);
}

static void take_stack(struct merger *merger, struct source *source, uint64_t time)
{
	struct op_walker *walker = &merger->walker;
	struct op_listing *listing = merger->listing;
	struct op_walked_task *task = source->task;

	if (!read_listing(&source->in, listing)) {
		walker->walk->reader->damages++;
		begin_gap(merger, task, 0, OP_CALL_GAP, 0, time);
		return;
	}
	struct op_call_stack *stack = stack_of(merger, task, listing->fibre);
	bool moves = stack != task->stack;

	if (!stack)
		return;
	if (!task->is_in_gap && listing->cause != OP_STACK_INHERITED && task->stack->last &&
	    (listing->cause == OP_STACK_AFTER_GAP ||
	     (listing->cause == OP_STACK_AT_START &&
	      (moves || !op_stack_agrees(walker, stack, listing)))))
		begin_gap(merger, task, 0, OP_CALL_GAP, 0, time);
	task->last = time = OP_MAX(time, stack->last);
	if (moves)
		switch_fibre(merger, task, stack, !task->is_in_gap, time);
	if (task->is_in_gap || !op_stack_agrees(walker, stack, listing))
		op_stack_adopt(walker, stack, listing, time);
	else if (moves)
		stack->last = time;
	task->is_in_gap = false;
}

static void end_task(struct merger *merger, struct source *source, uint64_t time)
{
	struct op_walked_task *task = source->task;
	struct op_call_stack *stacks[] = { task->stack, task->own };

	for (size_t i = 0; i < OP_COUNT(stacks); i++) {
		if (stacks[i]->task != task)
			continue;
		if (!task->is_in_gap && i == 0)
			op_stack_charge(stacks[i], time);
		else if (!task->is_in_gap)
			stacks[i]->last = OP_MAX(stacks[i]->last, time);
		op_stack_close(&merger->walker, stacks[i], 0,
			       task->is_in_gap ? OP_CALL_LOST : OP_CALL_OPEN, time);
		op_stack_release(&merger->walker, stacks[i]);
	}
	if (source->thread->task == task)
		source->thread->task = NULL;
}

/* The task that a step counts for, if any. */
static struct op_walked_task *task_for(struct merger *merger, struct source *source)
{
	struct op_walked_task *task = source->task ?: source->thread->task;

	if (!task)
		return NULL;
	if (!task->own && !(task->own = task->stack = new_stack(merger, task, 0)))
		return NULL;
	if (source->in.step.kind == OP_STEP_END)
		return task;
	if (source->in.stream->level && (task->is_in_gap || task->stack->task != task))
		return NULL;
	if (!source->task)
		return task->stack->len || task->stack->unlisted ? task : NULL;
	return source->thread->task = task;
}

static void take_step(struct merger *merger, struct source *source)
{
	const struct op_step *step = &source->in.step;
	struct op_walked_task *task = step->kind == OP_STEP_BEGIN ? NULL : task_for(merger, source);
	struct op_walker *walker = &merger->walker;
	unsigned level = source->in.stream->level;

	if (!task)
		return;
	struct op_call_stack *stack = task->stack;
	uint64_t time = OP_MAX(step->time, OP_MAX(task->last, stack->last));

	task->last = time;
	if (step->kind <= OP_STEP_ESTIMATED) {
		if (task->is_in_gap) /* and no stack has followed */
			op_stack_close(walker, stack, 0, OP_CALL_LOST, time);
		task->is_in_gap = false;
		stack->task = task;
		(step->kind == OP_STEP_CALL ? op_stack_call : op_stack_return)(walker, stack, level,
									       step, time);
	} else if (step->kind == OP_STEP_GAP || step->kind == OP_STEP_LATE) {
		begin_gap(merger, task, level,
			  step->kind == OP_STEP_GAP ? OP_CALL_GAP : OP_CALL_LATE, step->number,
			  time);
	} else if (step->kind == OP_STEP_END) {
		if (source->task && !task->streams)
			end_task(merger, source, time);
	} else if (!level) {
		(step->kind == OP_STEP_STACK ? take_stack : end_task)(merger, source, time);
	}
}

/* Until when a task is known to have lived without a further call or return; or 0. */
static uint64_t end_of(const struct op_calls_reader *reader, const struct op_walked_task *task)
{
	if (reader->damages || !reader->has_end || reader->losses[OP_LOST_RECORDS] ||
	    task->is_in_gap)
		return 0;
	return reader->processes.at[task->process].end ?: reader->snapshot;
}

static void advance(struct merger *merger, struct source *source)
{
	struct op_stream_reader *in = &source->in;
	size_t before = in->payload.cap + in->values.cap;

	if (op_stream_next(in))
		op_walker_fail_memory(&merger->walker);
	if (in->payload.cap + in->values.cap != before)
		op_walker_spend(&merger->walker, before, in->payload.cap + in->values.cap);
	if (in->step.kind == OP_STEP_END && source->task && !--source->task->streams)
		in->step.time = OP_MAX(in->step.time, end_of(in->reader, source->task));
}

/* Sums need no order between threads, so one can run on until another of its own streams is due. */
static void run_ahead(struct merger *merger, struct source *source)
{
	struct op_walked_task *task = source->task;
	uint64_t limit = OP_CALLS_MAX_TIME;

	if (source->in.stream->level || source->in.step.kind == OP_STEP_BEGIN ||
	    source->in.step.kind > OP_STEP_ESTIMATED)
		return;
	if (source->thread->count <= MAX_SIBLINGS) {
		for (struct source *other = source->thread->sources; other; other = other->sibling)
			if (other != source && !other->has_ended)
				limit = OP_MIN(limit, other->in.step.time);
	} else {
		for (size_t i = 1; i <= 2 && i < merger->heap_len; i++)
			limit = OP_MIN(limit, merger->heap[i]->in.step.time);
	}
	op_sums_run(&merger->walker, task->stack, &source->in, limit);
}

static void merge(struct merger *merger)
{
	struct op_walker *walker = &merger->walker;
	bool only_sums = !walker->walk->visit && !walker->filters;

	for (size_t i = merger->heap_len / 2; i--;)
		sift_down(merger, i);
	while (merger->heap_len && !walker->failed) {
		struct source *source = *merger->heap;

		merger->now = OP_MAX(merger->now, source->in.step.time);
		take_step(merger, source);
		if (walker->lookahead.first)
			op_lookahead_flush(walker, merger->now);
		if (source->in.step.kind == OP_STEP_END) {
			source->has_ended = true;
			*merger->heap = merger->heap[--merger->heap_len];
		} else if (!walker->failed) {
			if (only_sums)
				run_ahead(merger, source);
			advance(merger, source);
		}
		if (merger->heap_len > 1)
			sift_down(merger, 0);
	}
	op_vec_each(fibre, &merger->fibres)
		op_stack_close(walker, *fibre, 0, OP_CALL_OPEN, merger->now);
	op_lookahead_flush(walker, UINT64_MAX);
}

static bool is_wanted(const struct op_walk *walk, const struct op_calls_stream *stream)
{
	return stream->is_defined && stream->chunks.len && stream->level < OP_LEVELS &&
	       !(walk->no_scheduling && stream->level == OP_LEVEL_SCHEDULING) &&
	       (!walk->tids->len || op_map_find(walk->tids, stream->tid));
}

/* These return -1 without memory. */

static int add_source(struct merger *merger, const struct op_calls_stream *stream)
{
	struct source *source = &merger->sources[merger->source_count++];
	struct op_map_slot *slot = op_map_put(&merger->thread_ids, stream->tid);

	if (!slot)
		return -1;
	op_stream_begin(&source->in, merger->walker.walk->reader, stream);
	merger->heap[merger->heap_len++] = source;
	source->thread = slot->pointer =
		slot->pointer ?: &merger->threads[merger->thread_ids.len - 1];
	source->sibling = source->thread->sources;
	source->thread->sources = source;
	source->thread->count++;
	if (stream->level >= OP_LEVEL_KERNEL)
		return 0;
	slot = op_map_put(&merger->task_ids, (uint64_t)stream->process << 32 | stream->tid);
	if (!slot)
		return -1;
	source->task = slot->pointer = slot->pointer ?: &merger->tasks[merger->task_ids.len - 1];
	source->task->process = stream->process;
	source->task->tid = stream->tid;
	source->task->streams++;
	return 0;
}

static int prepare(struct merger *merger)
{
	struct op_walker *walker = &merger->walker;
	const struct op_walk *walk = walker->walk;
	const struct op_call_filter *filter = walk->functions->filter;
	size_t count = walk->reader->streams.len + 1;

	walker->min_time =
		OP_MAX(OP_MIN(filter->min_time, OP_CALLS_MAX_TIME), walk->reader->min_time);
	walker->max_levels = (uint32_t)filter->depth ?: UINT32_MAX;
	walker->filters = filter->only.len || filter->never.len || filter->depth ||
			  walker->min_time || walk->no_library_calls;
	walker->narrow = calloc(OP_NARROW_SYMBOLS, sizeof(*walker->narrow));
	merger->listing = malloc(sizeof(*merger->listing));
	merger->sources = calloc(count, sizeof(*merger->sources));
	merger->heap = calloc(count, sizeof(*merger->heap));
	merger->threads = calloc(count, sizeof(*merger->threads));
	merger->tasks = calloc(count, sizeof(*merger->tasks));
	if (!walker->narrow || !merger->listing || !merger->sources || !merger->heap ||
	    !merger->threads || !merger->tasks)
		return -1;
	op_vec_each(stream, &walk->reader->streams)
		if (is_wanted(walk, stream) && add_source(merger, stream))
			return -1;
	return 0;
}

static void merger_free(struct merger *merger)
{
	for (size_t i = 0; i < merger->source_count; i++)
		op_stream_free(&merger->sources[i].in);
	op_vec_each(stack, &merger->stacks) {
		op_stack_release(&merger->walker, *stack);
		free(*stack);
	}
	op_vec_free(&merger->stacks);
	op_vec_free(&merger->fibres);
	op_pool_free(&merger->fibre_keys);
	op_map_free(&merger->thread_ids);
	op_map_free(&merger->task_ids);
	op_lookahead_free(&merger->walker.lookahead);
	free(merger->walker.narrow);
	free(merger->listing);
	free(merger->sources);
	free(merger->heap);
	free(merger->threads);
	free(merger->tasks);
}

int op_walk_calls(struct op_walk *walk, struct op_error *error)
{
	OP_GUARD(merger_free) struct merger merger = { .walker = { .walk = walk, .error = error } };

	if (prepare(&merger))
		return op_fail_memory(error);
	merge(&merger);
	return merger.walker.failed ? -1 : 0;
}
