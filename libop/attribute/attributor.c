// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/attributor.h"

#include <fnmatch.h>
#include <string.h>

#include "libop/attribute/state.h"
#include "libop/base/clock.h"
#include "libop/jit/runtime.h"

/* How long an ended thread is remembered, and how long an exec may take to map its program. */
#define LINGER_TIME (500 * OP_MILLISECOND)
/* How long a mapped file is held open in case it is sampled. */
#define HOLD_TIME (5 * OP_SECOND)
/* How often a long wait is written as samples. */
#define WAIT_INTERVAL (500 * OP_MILLISECOND)

enum {
	MAX_HELD = 1 << 14 /* records without times never end a wait */
};

static uint32_t define_process(void *context, struct op_task *task)
{
	struct op_attributor *attributor = context;
	uint32_t thread =
		attribute_task_thread(attributor, task, op_now() + attributor->clock_offset);

	return thread ? op_catalog_thread(attributor->catalog, thread)->process : 0;
}

struct op_attributor *op_attributor_create(const struct op_attributor_config *config)
{
	struct op_attributor *attributor = calloc(1, sizeof(*attributor));

	if (!attributor)
		return NULL;
	attributor->config = *config;
	attributor->tables.meanwhile = config->meanwhile;
	attributor->random.state = op_random_seed();
	attributor->files.keeper = config->keeper;
	attributor->config.kernel.meanwhile = config->meanwhile;
	attributor->files.origin = config->origin;
	attributor->tasks.keeps_strangers = config->origin;
	if (!config->origin)
		attributor->kernel = op_kernel_create(&attributor->config.kernel);
	attributor->jit = op_jit_create(define_process, attributor);
	if ((attributor->kernel || config->origin) && attributor->jit)
		return attributor;
	op_attributor_free(attributor);
	return NULL;
}

void op_attributor_place_tables(struct op_attributor *attributor,
				const struct op_table_memory *memory)
{
	attributor->tables.memory = *memory;
}

void op_attributor_set_events(struct op_attributor *attributor, const struct op_event *events,
			      size_t count)
{
	attributor->config.events = events;
	attributor->config.event_count = count;
}

int op_attributor_attach(struct op_attributor *attributor, struct op_writer *writer,
			 uint64_t clock_offset, struct op_error *error)
{
	attributor->writer = writer;
	attributor->catalog = op_writer_catalog(writer);
	attributor->catalog_number++;
	attributor->clock_offset = clock_offset;
	if (attributor->kernel)
		op_kernel_new_catalog(attributor->kernel);
	op_jit_attach(attributor->jit, attributor->catalog, clock_offset);
	op_map_free(&attributor->wanted);
	op_files_forget(&attributor->files);
	if (attributor->config.keeper)
		op_keeper_restart(attributor->config.keeper);
	attributor->events.len = 0;
	for (size_t i = 0; i < attributor->config.event_count; i++) {
		uint32_t id = op_catalog_add(attributor->catalog, OP_EVENT,
					     &attributor->config.events[i]);

		if (!id || op_vec_push(&attributor->events, id))
			return op_fail_memory(error);
	}
	return 0;
}

static bool filter_takes(struct op_attributor *attributor, uint32_t image)
{
	struct op_map_slot *slot = op_map_find(&attributor->wanted, image);

	if (!image || slot)
		return slot && slot->number;
	const char *path = op_catalog_image(attributor->catalog, image)->path;
	bool match = false;

	op_vec_each(glob, attributor->config.images)
		match |= strcmp(*glob, path) == 0 ||
			 fnmatch(*glob, strchr(*glob, '/') ? path : op_base_name(path), 0) == 0;
	slot = op_map_put(&attributor->wanted, image);
	if (slot)
		slot->number = match;
	return match;
}

/* Whether the filter leaves the sample out. Its process is not defined for that alone. */
static bool filtered(struct op_attributor *attributor, const struct op_task *task,
		     const struct op_sample *sample)
{
	const struct op_task_process *process = task->process;

	if (!attributor->config.images || !attributor->config.images->len ||
	    filter_takes(attributor, sample->place.image))
		return false;
	return !process->program ||
	       !filter_takes(attributor, attribute_region_image(attributor, process->program,
								process->pid, sample->time));
}

static int write_sample(struct op_attributor *attributor, struct op_task *task,
			struct op_sample *sample, struct op_error *error)
{
	if (filtered(attributor, task, sample)) {
		op_writer_lose(attributor->writer, OP_LOSS_FILTERED, sample->count, sample->time);
		return 0;
	}
	sample->place.thread = attribute_task_thread(attributor, task, sample->time);
	if (!sample->place.thread)
		return op_fail_memory(error);
	return task->process->needs_times ? op_writer_add_timed(attributor->writer, sample, error)
					  : op_writer_add(attributor->writer, sample, error);
}

/* Writes the held samples whose program has become known, and those from before `wall_time`. */
static int write_held(struct op_attributor *attributor, uint64_t wall_time, struct op_error *error)
{
	size_t kept = 0;
	int result = 0;

	op_vec_each(held, &attributor->held) {
		if (result || (held->task->process->loading && held->sample.time >= wall_time)) {
			attributor->held.at[kept++] = *held;
			continue;
		}
		result = write_sample(attributor, held->task, &held->sample, error);
		op_task_release(held->task);
	}
	attributor->held.len = kept;
	return result;
}

int attribute_sample(struct op_attributor *attributor, struct op_task *task,
		     const struct op_record *record, enum op_state state, struct op_error *error)
{
	const struct op_sample_record *raw = &record->sample;
	struct op_stack leaf = { .flags = OP_FRAME_INTERRUPTED };
	struct spot spot = { task, record->time, raw->address, .kernel = raw->kernel };
	uint64_t wall_time = record->time + attributor->clock_offset;

	if (raw->stack_end == OP_STACK_UNSEEN && !raw->address)
		leaf.image = op_catalog_add(
			attributor->catalog, OP_IMAGE,
			&(struct op_image){ OP_IMAGE_KERNEL_OTHER, .path = "[unseen]" });
	else if (attribute_locate(attributor, &spot, &leaf))
		return op_fail_memory(error);
	if (!leaf.image && attribute_is_outside(attributor, task))
		leaf = (struct op_stack){ .image = op_catalog_add(
						  attributor->catalog, OP_IMAGE,
						  &(struct op_image){ OP_IMAGE_NAMES,
								      .path = OP_OUTSIDE }) };
	/* As a loss, they would leave their event's total, which is to be that of the file. */
	if (!leaf.image && attributor->config.origin) {
		attributor->unknown += raw->count;
		leaf.image = op_catalog_add(
			attributor->catalog, OP_IMAGE,
			&(struct op_image){ OP_IMAGE_NAMES, .path = OP_UNKNOWN_IMAGE });
		if (!leaf.image)
			return op_fail_memory(error);
	}
	/* In a gap, even the process behind a kernel sample may have been replaced. */
	if (!leaf.image || (attributor->in_gap && task->process->program)) {
		op_writer_lose(attributor->writer,
			       attributor->in_gap ? OP_LOSS_HISTORY : OP_LOSS_NO_MAPPING,
			       raw->count, wall_time);
		return 0;
	}

	struct op_sample sample = {
		.place.offset = leaf.offset,
		.place.image = leaf.image,
		.place.event = attributor->events.at[raw->event],
		.place.cpu = raw->cpu,
		.place.state = state,
		.time = wall_time,
		.count = raw->count,
		.weight = raw->weight ?: raw->count * attributor->config.events[raw->event].period,
	};

	bool program_known = !task->process->loading || task->process->found;

	if (!program_known || !filtered(attributor, task, &sample)) {
		sample.place.stack = raw->stack_end ? attribute_stack(attributor, task, record) : 0;
		if ((raw->stack_end && !sample.place.stack) ||
		    attribute_preserve(attributor, &spot))
			return op_fail_memory(error);
	}
	if (program_known || attributor->held.len == MAX_HELD)
		return write_sample(attributor, task, &sample, error);

	struct held_sample *held = op_vec_add(&attributor->held);

	if (!held)
		return op_fail_memory(error);
	*held = (struct held_sample){ sample, op_task_hold(task) };
	return 0;
}

static int take_sample(struct op_attributor *attributor, const struct op_record *given,
		       struct op_error *error)
{
	struct op_task *task = op_tasks_get(&attributor->tasks, given);
	uint64_t callers[OP_MAX_STACK_DEPTH];
	struct op_record record = *given;

	if (record.sample.event >= attributor->events.len)
		return op_fail(error, EINVAL,
			       "the source gave a sample of an event that it does not have");
	if (!task || attribute_unwind(attributor, task->process, &record, callers))
		return op_fail_memory(error);
	if (record.sample.cgroup && record.sample.cgroup != task->cgroup) {
		task->cgroup = record.sample.cgroup;
		task->thread = 0;
	}
	if (attributor->config.wall && attribute_wait(attributor, task, &record, error))
		return -1;
	return record.type == OP_RECORD_SAMPLE && record.sample.count
		       ? attribute_sample(attributor, task, &record, OP_STATE_RUNNING, error)
		       : 0;
}

static int take_switch(struct op_attributor *attributor, const struct op_record *record,
		       struct op_error *error)
{
	struct op_task *task = op_tasks_get(&attributor->tasks, record);
	struct op_record copy = *record;

	return task ? attribute_wait(attributor, task, &copy, error) : op_fail_memory(error);
}

/* The kernel ends a thread's events, as if it had exited, when it executes a privileged program. */
static int note_if_abandoned(struct op_attributor *attributor, const struct op_record *record)
{
	const struct op_task *task = op_map_pointer(&attributor->tasks.threads, record->tid);
	char text[256];

	if (!attributor->config.follows_threads || !task || task->ended ||
	    !task->process->loading || task->process->found || !task->name[0])
		return 0;
	snprintf(text, sizeof(text),
		 "\"%s\" and its children were not sampled: the kernel does not let a profiler "
		 "follow "
		 "a set-ID or unreadable program. Profile the whole machine, as root.",
		 task->name);
	return op_catalog_add(attributor->catalog, OP_NOTE, &(struct op_note){ text }) ? 0 : -1;
}

/* A runtime maps its jitdump for no other purpose than to announce it. */
static int take_jitdump(struct op_attributor *attributor, const struct op_record *record)
{
	struct op_task *task = op_map_pointer(&attributor->tasks.threads, record->tid);
	const struct op_mapping *mapping =
		task ? op_space_find(&task->process->space, record->map.start) : NULL;

	if (!mapping || attributor->config.origin || !op_jit_is_dump(mapping->region->path))
		return 0;
	return op_jit_add_dump(
		attributor->jit, task,
		op_files_open(&attributor->files, mapping->region, record->pid, UINT64_MAX));
}

int op_attributor_take(void *context, const struct op_record *record, struct op_error *error)
{
	struct op_attributor *attributor = context;
	uint64_t wall_time = record->time + attributor->clock_offset;

	if (record->time >= attributor->next_sweep && record->time > LINGER_TIME) {
		attributor->next_sweep = record->time + LINGER_TIME / 2;
		if (op_dormants_expire(&attributor->dormants, &attributor->tasks,
				       record->time - LINGER_TIME))
			return op_fail_memory(error);
		op_tasks_expire(&attributor->tasks, record->time - LINGER_TIME);
		if (write_held(attributor, wall_time - LINGER_TIME, error))
			return -1;
	}
	/* An import counts every process, and note_if_abandoned() looks at each. */
	int kept = attributor->config.origin || attributor->config.follows_threads
			   ? 0
			   : op_dormants_take(&attributor->dormants, &attributor->tasks, record);

	if (kept < 0 || (attributor->kernel && op_kernel_take(attributor->kernel, record)))
		return op_fail_memory(error);
	if (kept)
		return 0;
	switch (record->type) {
	case OP_RECORD_CODE_ADDED:
	case OP_RECORD_CODE_REMOVED:
		return 0;
	case OP_RECORD_SAMPLE:
	case OP_RECORD_WAIT_STACK:
		return take_sample(attributor, record, error);
	case OP_RECORD_SWITCH:
		return take_switch(attributor, record, error);
	case OP_RECORD_LOSS:
		if (record->loss.cause == OP_LOSS_BUFFER)
			attribute_doubt_waits(attributor);
		op_writer_lose(attributor->writer, record->loss.cause, record->loss.count,
			       wall_time);
		return 0;
	case OP_RECORD_CGROUP:
		return op_cgroups_announce(&attributor->cgroups, record->map.inode,
					   record->map.path)
			       ? op_fail_memory(error)
			       : 0;
	case OP_RECORD_NOTE:
		if (!op_catalog_add(attributor->catalog, OP_NOTE,
				    &(struct op_note){ record->note }))
			return op_fail_memory(error);
		return 0;
	case OP_RECORD_GAP:
		attributor->in_gap = true;
		return 0;
	case OP_RECORD_RESYNC:
		attributor->in_gap = false;
		op_jit_end_all(attributor->jit);
		op_dormants_free(&attributor->dormants);
		op_tasks_free(&attributor->tasks);
		return 0;
	case OP_RECORD_MAP:
		if (op_tasks_apply(&attributor->tasks, record) || take_jitdump(attributor, record))
			return op_fail_memory(error);
		return write_held(attributor, 0, error);
	default:
		if ((record->type == OP_RECORD_EXIT && note_if_abandoned(attributor, record)) ||
		    op_tasks_apply(&attributor->tasks, record))
			return op_fail_memory(error);
		return 0;
	}
}

int op_attributor_preview(void *context, const struct op_record *record, struct op_error *error)
{
	struct op_attributor *attributor = context;

	return op_files_hold(&attributor->files, record) ? op_fail_memory(error) : 0;
}

int op_attributor_step(struct op_attributor *attributor, uint64_t released, struct op_error *error)
{
	struct op_keeper *keeper = attributor->config.keeper;

	if (released >= attributor->waits_counted + WAIT_INTERVAL &&
	    attribute_waits(attributor, released, error))
		return -1;
	op_files_release(&attributor->files, OP_MAX(op_now(), HOLD_TIME) - HOLD_TIME);
	if (op_jit_step(attributor->jit) ||
	    (keeper && op_keeper_write_notes(keeper, attributor->catalog)))
		return op_fail_memory(error);
	return 0;
}

uint64_t op_attributor_horizon(const struct op_attributor *attributor, uint64_t released)
{
	uint64_t time = attributor->config.wall ? attributor->waits_counted : released;

	op_vec_each(held, &attributor->held)
		time = OP_MIN(time, held->sample.time - attributor->clock_offset);
	/* Only another record ends a hold, and an idle program sends none. */
	return OP_MAX(time, OP_MAX(released, 2 * LINGER_TIME) - 2 * LINGER_TIME) +
	       attributor->clock_offset;
}

int op_attributor_settle(struct op_attributor *attributor, uint64_t released,
			 struct op_error *error)
{
	if (attribute_waits(attributor, released, error) ||
	    write_held(attributor, UINT64_MAX, error) ||
	    op_attributor_step(attributor, released, error))
		return -1;
	return op_jit_settle(attributor->jit) ? op_fail_memory(error) : 0;
}

void op_attributor_end(struct op_attributor *attributor)
{
	op_jit_end_all(attributor->jit);
}

uint64_t op_attributor_unknown(const struct op_attributor *attributor)
{
	return attributor->unknown;
}

const struct op_tasks *op_attributor_tasks(const struct op_attributor *attributor)
{
	return &attributor->tasks;
}

struct op_kernel *op_attributor_kernel(struct op_attributor *attributor)
{
	return attributor->kernel;
}

void op_attributor_free(struct op_attributor *attributor)
{
	if (!attributor)
		return;
	op_vec_each(held, &attributor->held)
		op_task_release(held->task);
	op_vec_free(&attributor->held);
	op_vec_free(&attributor->events);
	attribute_forget_waits(attributor);
	op_tables_free(&attributor->tables);
	free(attributor->recent_stacks);
	op_jit_free(attributor->jit);
	op_dormants_free(&attributor->dormants);
	op_tasks_free(&attributor->tasks);
	op_files_free(&attributor->files);
	op_cgroups_free(&attributor->cgroups);
	op_kernel_free(attributor->kernel);
	op_map_free(&attributor->wanted);
	free(attributor);
}
