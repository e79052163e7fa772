// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/tasks.h"

#include "libop/base/text.h"

static void release_process(struct op_task_process *process)
{
	if (process && --process->references == 0) {
		*process->mappings -= process->space.len;
		op_space_free(&process->space);
		op_region_release(process->program);
		free(process);
	}
}

struct op_task *op_task_hold(struct op_task *task)
{
	task->references++;
	return task;
}

static void leave_process(struct op_task *task)
{
	if (task->ended)
		return;
	task->ended = true;
	if (task->next)
		task->next->previous = task->previous;
	*(task->previous ? &task->previous->next : &task->process->threads) = task->next;
}

void op_task_release(struct op_task *task)
{
	if (task && --task->references == 0) {
		leave_process(task);
		release_process(task->process);
		free(task);
	}
}

static int end_thread(struct op_tasks *tasks, struct op_task *task, uint64_t time)
{
	struct op_ended_task *entry = task->ended ? NULL : op_vec_add(&tasks->ended);

	if (entry) {
		*entry = (struct op_ended_task){ op_task_hold(task), time };
		leave_process(task);
	}
	return task->ended ? 0 : -1;
}

/* Makes the record's pid stand for a new process. Any threads of the old one are gone. */
static struct op_task_process *new_process(struct op_tasks *tasks, const struct op_record *record)
{
	struct op_task_process *old = op_map_pointer(&tasks->processes, record->pid);

	while (old && old->threads)
		if (end_thread(tasks, old->threads, record->time))
			return NULL;

	struct op_task_process *process = calloc(1, sizeof(*process));
	struct op_map_slot *slot = process ? op_map_put(&tasks->processes, record->pid) : NULL;

	if (!slot) {
		free(process);
		return NULL;
	}
	release_process(old);
	process->references = 1;
	process->pid = record->pid;
	process->mappings = &tasks->mappings;
	process->serial = ++tasks->serial;
	slot->pointer = process;
	return process;
}

static struct op_task *new_thread(struct op_tasks *tasks, struct op_task_process *process,
				  const struct op_record *record, const char *name)
{
	struct op_task *old = op_map_pointer(&tasks->threads, record->tid);

	if (!process || (old && end_thread(tasks, old, record->time)))
		return NULL;

	struct op_task *task = calloc(1, sizeof(*task));
	struct op_map_slot *slot = task ? op_map_put(&tasks->threads, record->tid) : NULL;

	if (!slot) {
		free(task);
		return NULL;
	}
	*task = (struct op_task){
		.references = 1,
		.tid = record->tid,
		.process = process,
		.next = process->threads,
	};
	op_copy_text(task->name, sizeof(task->name), name);
	if (task->next)
		task->next->previous = task;
	process->threads = task;
	process->references++;
	op_task_release(old);
	slot->pointer = task;
	return task;
}

static struct op_task_process *get_process(struct op_tasks *tasks, const struct op_record *record)
{
	return op_map_pointer(&tasks->processes, record->pid) ?: new_process(tasks, record);
}

struct op_task *op_tasks_get(struct op_tasks *tasks, const struct op_record *record)
{
	struct op_task *task = op_map_pointer(&tasks->threads, record->tid);

	if (task && task->process->pid == record->pid)
		return task;
	/* No EXIT record may ever come for it, so it starts out as ended. */
	task = new_thread(tasks, get_process(tasks, record), record, record->tid ? "" : "swapper");
	return task && (tasks->keeps_strangers || !end_thread(tasks, task, record->time)) ? task
											  : NULL;
}

static int apply_fork(struct op_tasks *tasks, const struct op_record *record)
{
	struct op_task_process *parent = op_map_pointer(&tasks->processes, record->parent.pid);
	struct op_task_process *process = op_map_pointer(&tasks->processes, record->pid);
	const struct op_task *creator = op_map_pointer(&tasks->threads, record->parent.tid);

	if (record->pid == record->parent.pid) {
		process = get_process(tasks, record);
	} else if (parent || !process || !process->found || !process->threads) {
		/* Otherwise the child was found just after this fork, when its parent had gone. */
		process = new_process(tasks, record);
		if (!process || (parent && op_space_copy(&process->space, &parent->space)))
			return -1;
		tasks->mappings += process->space.len;
		process->start_time = process->began = record->time;
		process->program = parent ? op_region_hold(parent->program) : NULL;
	}
	return new_thread(tasks, process, record, creator ? creator->name : "") ? 0 : -1;
}

static int apply_name(struct op_tasks *tasks, const struct op_record *record)
{
	struct op_task *task = op_tasks_get(tasks, record);

	if (!task)
		return -1;
	op_copy_text(task->name, sizeof(task->name), record->name);
	task->thread = 0;
	return 0;
}

static int apply_exec(struct op_tasks *tasks, const struct op_record *record)
{
	const struct op_task_process *old = op_map_pointer(&tasks->processes, record->pid);
	uint64_t start_time = old ? old->start_time : record->time;
	uint64_t generation = old ? old->generation + 1 : 1;

	if (old && old->loading && !old->found && old->threads)
		return apply_name(tasks, record); /* the same exec, announced twice */

	struct op_task_process *process = new_process(tasks, record);

	if (!new_thread(tasks, process, record, record->name))
		return -1;
	process->start_time = start_time;
	process->began = record->time;
	process->generation = generation;
	process->loading = true;
	return 0;
}

static int apply_found(struct op_tasks *tasks, const struct op_record *record)
{
	struct op_task_process *process = op_map_pointer(&tasks->processes, record->pid);

	if (!process) {
		process = new_process(tasks, record);
		if (!process)
			return -1;
		process->found = process->loading = true;
	}
	return new_thread(tasks, process, record, record->name) ? 0 : -1;
}

/*
 * A program is never unloaded, so anonymous memory in the place of its code is a copy of that code,
 * as when it is moved to huge pages. In the place of a library it may be anything.
 */
static int map_anonymous(struct op_task_process *process, const struct op_mapping *mapping)
{
	struct op_space copies = { 0 };
	int result = 0;

	for (const struct op_mapping *old = op_space_after(&process->space, mapping->start);
	     process->program && old && old->start < mapping->end && !result;
	     old = op_space_after(&process->space, old->end)) {
		uint64_t start = OP_MAX(old->start, mapping->start);

		if (op_region_same_file(old->region, process->program))
			result = op_space_map(
				&copies,
				&(struct op_mapping){ start, OP_MIN(old->end, mapping->end),
						      old->offset + (start - old->start),
						      old->region, .inferred = true });
	}
	result = result ?: op_space_map(&process->space, mapping);
	op_vec_each(copy, &copies)
		result = result ?: op_space_map(&process->space, copy);
	op_space_free(&copies);
	return result;
}

static int apply_map(struct op_tasks *tasks, const struct op_record *record)
{
	const struct op_task *task = op_tasks_get(tasks, record);
	struct op_region *region = task ? op_region_create(&record->map) : NULL;

	if (!region)
		return -1;
	struct op_task_process *process = task->process;
	bool file = region->kind == OP_IMAGE_FILE;
	struct op_mapping mapping = { region->start, region->end, file ? record->map.offset : 0,
				      .region = region };
	const struct op_mapping *next = op_space_after(&process->space, region->start);

	region->time = record->time;
	region->serial = process->serial = ++tasks->serial;
	region->reuses_addresses = next && next->start < region->end;
	tasks->mappings -= process->space.len;
	int result = region->kind == OP_IMAGE_ANONYMOUS ? map_anonymous(process, &mapping)
							: op_space_map(&process->space, &mapping);

	tasks->mappings += process->space.len;
	/* exec maps the program before its interpreter. */
	if (process->loading && file) {
		process->program = op_region_hold(region);
		process->loading = false;
		for (struct op_task *thread = process->threads; thread; thread = thread->next)
			thread->thread = 0;
	}
	op_region_release(region);
	return result;
}

int op_tasks_apply(struct op_tasks *tasks, const struct op_record *record)
{
	struct op_task *task;

	switch (record->type) {
	case OP_RECORD_MAP:
		return apply_map(tasks, record);
	case OP_RECORD_FORK:
		return apply_fork(tasks, record);
	case OP_RECORD_EXEC:
		return apply_exec(tasks, record);
	case OP_RECORD_NAME:
		return apply_name(tasks, record);
	case OP_RECORD_FOUND:
		return apply_found(tasks, record);
	case OP_RECORD_EXIT:
		task = op_map_pointer(&tasks->threads, record->tid);
		return task ? end_thread(tasks, task, record->time) : 0;
	default:
		return 0;
	}
}

void op_tasks_expire(struct op_tasks *tasks, uint64_t time)
{
	size_t kept = 0;

	op_vec_each(entry, &tasks->ended) {
		struct op_task *task = entry->task;
		struct op_task_process *process = task->process;

		if (entry->time >= time) {
			tasks->ended.at[kept++] = *entry;
			continue;
		}
		if (op_map_pointer(&tasks->threads, task->tid) == task) {
			op_map_remove(&tasks->threads, task->tid);
			task->references--;
		}
		if (!process->threads &&
		    op_map_pointer(&tasks->processes, process->pid) == process) {
			op_map_remove(&tasks->processes, process->pid);
			process->references--;
		}
		op_task_release(task);
	}
	tasks->ended.len = kept;
}

void op_tasks_free(struct op_tasks *tasks)
{
	op_vec_each(entry, &tasks->ended)
		op_task_release(entry->task);
	op_map_each(slot, &tasks->threads)
		op_task_release(slot->pointer);
	op_map_each(slot, &tasks->processes)
		release_process(slot->pointer);
	op_vec_free(&tasks->ended);
	op_map_free(&tasks->threads);
	op_map_free(&tasks->processes);
}
