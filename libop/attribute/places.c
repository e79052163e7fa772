// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/state.h"
#include "libop/attribute/vdso.h"

enum {
	RECENT_STACKS = 8 /* shared out by CPU */
};

/* A CPU's next stack most often begins as its last did. This has its user frames, root first. */
struct recent_stack {
	uint64_t serial; /* of the process's space */
	uint32_t catalog_number;
	enum op_stack_end end;
	unsigned depth;
	uint32_t root;
	uint64_t callers[OP_MAX_STACK_DEPTH];
	uint32_t ids[OP_MAX_STACK_DEPTH];
};

/* With an origin, the vDSO is found like any file. */
static bool has_file(const struct op_attributor *attributor, const struct op_region *region)
{
	return region->kind == OP_IMAGE_FILE ||
	       (region->kind == OP_IMAGE_VDSO && attributor->config.origin);
}

/* A stream may give an identity only just before the first sample that lies in the file. */
static bool may_have_learnt(const struct op_attributor *attributor, const struct op_region *region)
{
	const struct op_origin *origin = attributor->config.origin;

	return origin && region->edition != origin->edition && region->identity &&
	       !*region->identity;
}

uint32_t attribute_region_image(struct op_attributor *attributor, struct op_region *region,
				uint32_t pid, uint64_t wall_time)
{
	bool file = region->kind == OP_IMAGE_FILE, again = may_have_learnt(attributor, region);

	if (!again && region->image && region->image_catalog == attributor->catalog_number &&
	    (file || region->image_pid == pid))
		return region->image;
	if (again)
		region->kept_catalog = 0;
	if (has_file(attributor, region) && (again || !region->identity) &&
	    op_files_identify(&attributor->files, region, pid, wall_time))
		return 0;
	if (region->kind == OP_IMAGE_VDSO && attributor->config.keeper &&
	    !attributor->config.origin && op_vdso_keep(attributor->config.keeper, region, pid))
		return 0;

	struct op_image image = { .kind = region->kind,
				  .path = region->path,
				  .identity = region->identity };

	if (!file) {
		image.pid = pid;
		image.start = region->start;
		image.end = region->end;
	}
	region->image = op_catalog_add(attributor->catalog, OP_IMAGE, &image);
	region->image_catalog = attributor->catalog_number;
	region->image_pid = pid;
	return region->image;
}

/*
 * Sets apart the processes of unknown age that two runs have found. They may only share a PID, and
 * even for one process, the order of its generated code does not compare from run to run.
 */
static uint64_t run_of(const struct op_attributor *attributor)
{
	return attributor->config.began ? attributor->config.began + attributor->clock_offset : 0;
}

uint32_t attribute_task_thread(struct op_attributor *attributor, struct op_task *task,
			       uint64_t wall_time)
{
	if (task->thread && task->thread_catalog == attributor->catalog_number)
		return task->thread;

	const struct op_task_process *owner = task->process;
	struct op_process process = {
		.pid = owner->pid,
		.start_time = owner->start_time ? owner->start_time + attributor->clock_offset : 0,
		.generation = owner->generation + (owner->start_time ? 0 : run_of(attributor)),
	};
	struct op_thread thread = {
		.tid = task->tid,
		.name = attribute_is_outside(attributor, task) ? OP_OUTSIDE : task->name,
		.cgroup = op_cgroups_path(&attributor->cgroups, task->cgroup, owner->pid),
	};

	if (!thread.cgroup)
		return 0;
	if (owner->program) {
		process.program =
			attribute_region_image(attributor, owner->program, owner->pid, wall_time);
		if (!process.program)
			return 0;
	}
	thread.process = op_catalog_add(attributor->catalog, OP_PROCESS, &process);
	task->thread = thread.process ? op_catalog_add(attributor->catalog, OP_THREAD, &thread) : 0;
	task->thread_catalog = attributor->catalog_number;
	return task->thread;
}

int attribute_locate(struct op_attributor *attributor, struct spot *spot, struct op_stack *frame)
{
	const struct op_task_process *process = spot->task->process;
	/* A return address may lie just past the end of the function that called. */
	uint64_t back = frame->flags & OP_FRAME_INTERRUPTED ? 0 : 1;
	const struct op_origin *origin = attributor->config.origin;

	spot->address -= back;
	if (spot->kernel && origin) {
		if (origin->locate_in_kernel(origin->context, attributor->catalog, spot->address,
					     frame))
			return -1;
		frame->offset += frame->offset ? back : 0;
		return 0;
	}
	if (spot->kernel) {
		frame->image = op_kernel_locate(attributor->kernel, attributor->catalog,
						spot->address, spot->time, &frame->offset);
		frame->offset += frame->offset ? back : 0;
		return frame->image ? 0 : -1;
	}
	const struct op_mapping *mapping =
		attributor->in_gap ? NULL : op_space_find(&process->space, spot->address);

	if (!mapping)
		return 0;
	spot->mapping = mapping;
	frame->offset = spot->address + back - mapping->start + mapping->offset;
	frame->image = attribute_region_image(attributor, mapping->region, process->pid,
					      spot->time + attributor->clock_offset);
	return frame->image ? 0 : -1;
}

static int note_inference(struct op_attributor *attributor, struct op_region *region)
{
	op_auto_buf struct op_buf text = { 0 };

	if (region->inferred_catalog == attributor->catalog_number)
		return 0;
	region->inferred_catalog = attributor->catalog_number;
	op_buf_printf(&text,
		      "anonymous memory replaced code of %s, as in a move to huge pages. The names "
		      "there are inferred from that file.",
		      region->path);
	struct op_note note = { op_buf_text(&text) };

	return op_catalog_add(attributor->catalog, OP_NOTE, &note) ? 0 : -1;
}

int attribute_preserve(struct op_attributor *attributor, const struct spot *spot)
{
	struct op_keeper *keeper = attributor->config.keeper;

	if (!spot->mapping)
		return 0;
	struct op_region *region = spot->mapping->region;

	if (region->kind == OP_IMAGE_ANONYMOUS)
		return attributor->config.origin
			       ? 0
			       : op_jit_hit(attributor->jit, spot->task, spot->address, spot->time);
	if (spot->mapping->inferred && note_inference(attributor, region))
		return -1;
	if (!keeper || !has_file(attributor, region) ||
	    region->kept_catalog == attributor->catalog_number)
		return 0;
	region->kept_catalog = attributor->catalog_number;
	if (!op_keeper_wants(keeper, region->identity))
		return 0;
	return op_keeper_add(keeper, region->identity, region->path,
			     op_files_open(&attributor->files, region, spot->task->process->pid,
					   spot->time + attributor->clock_offset));
}

static struct recent_stack *recent_stack(struct op_attributor *attributor,
					 const struct op_task_process *process,
					 const struct op_sample_record *sample)
{
	if (!attributor->recent_stacks)
		attributor->recent_stacks = calloc(RECENT_STACKS, sizeof(struct recent_stack));
	if (!attributor->recent_stacks)
		return NULL;
	struct recent_stack *recent = &attributor->recent_stacks[sample->cpu % RECENT_STACKS];

	if (recent->serial != process->serial || recent->end != sample->stack_end ||
	    recent->catalog_number != attributor->catalog_number) {
		recent->serial = process->serial;
		recent->end = sample->stack_end;
		recent->catalog_number = attributor->catalog_number;
		recent->depth = 0;
		recent->root = op_catalog_add(attributor->catalog, OP_STACK,
					      &(struct op_stack){ .offset = sample->stack_end });
	}
	return recent;
}

static uint64_t user_caller(const struct op_sample_record *sample, unsigned index)
{
	bool entry = sample->kernel && index == sample->kernel_depth;

	return sample->callers[index] | (entry ? OP_WALKED_EXACT : 0);
}

uint32_t attribute_stack(struct op_attributor *attributor, struct op_task *task,
			 const struct op_record *record)
{
	const struct op_sample_record *sample = &record->sample;
	struct recent_stack *recent = recent_stack(attributor, task->process, sample);
	unsigned left = sample->depth, shared = 0;

	if (!recent)
		return 0;
	/* The entry into the kernel is not quite as it is given. */
	unsigned users = left - sample->kernel_depth, alike = users - (sample->kernel && users);

	for (alike = OP_MIN(alike, recent->depth); shared < alike; shared++)
		if (recent->callers[shared] != sample->callers[left - 1 - shared])
			break;
	left -= shared;
	uint32_t id = shared ? recent->ids[shared - 1] : recent->root;
	bool lasting = true; /* the names of kernel and generated code depend on the time */

	for (recent->depth = shared; id && left-- > 0;) {
		struct spot spot = { task, record->time, sample->callers[left],
				     .kernel = left < sample->kernel_depth };
		uint64_t caller = spot.kernel ? 0 : user_caller(sample, left);
		struct op_stack frame = {
			.parent = id,
			.flags = (caller & OP_WALKED_EXACT ? OP_FRAME_INTERRUPTED : 0) |
				 (caller & OP_WALKED_SIGNAL ? OP_FRAME_SIGNAL : 0),
		};

		if (!spot.kernel)
			spot.address &= OP_WALKED_ADDRESS;
		if (attribute_locate(attributor, &spot, &frame) ||
		    attribute_preserve(attributor, &spot))
			return 0;
		id = op_catalog_add(attributor->catalog, OP_STACK, &frame);
		lasting &= spot.mapping && spot.mapping->region->kind != OP_IMAGE_ANONYMOUS;
		if (lasting) {
			recent->callers[recent->depth] = caller;
			recent->ids[recent->depth++] = id;
		}
	}
	return id;
}
