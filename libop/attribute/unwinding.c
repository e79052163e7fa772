// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tables are compiled when a stack first passes through their code. The BPF program learns of a
 * mapping in the same way: it hands over a stack that it cannot finish, and the mappings that the
 * recorder has walked through by then are published for that address space.
 */
#include "libop/attribute/state.h"
#include "libop/attribute/vdso.h"
#include "libop/base/clock.h"

/* Code that took the place of other code may soon be replaced in its turn, unseen by BPF. */
#define SETTLING_TIME OP_SECOND
#define USE_INTERVAL OP_SECOND

enum {
	VDSO_KEY = 1,
	GUESSES_TO_NOTE = 10 /* in one mapping */
};

struct unwinding {
	struct op_attributor *attributor;
	struct op_task_process *process;
	uint64_t time;
};

static int open_region(const struct unwinding *unwinding, const struct op_region *region)
{
	const struct op_attributor *attributor = unwinding->attributor;

	if (region->kind == OP_IMAGE_VDSO && !attributor->config.origin)
		return op_vdso_open(region);
	return op_files_open(&attributor->files, region, unwinding->process->pid,
			     unwinding->time + attributor->clock_offset);
}

/* Leaves *table NULL if the file is out of reach. */
static int find_table(const struct unwinding *unwinding, struct op_region *region,
		      const struct op_table **table)
{
	struct op_tables *tables = &unwinding->attributor->tables;

	*table = region->table ? op_tables_find(tables, region->table, unwinding->time) : NULL;
	if (*table || (region->walked && !region->table))
		return 0;
	op_auto_close int fd = open_region(unwinding, region);

	region->table = fd < 0 ? 0 : region->kind == OP_IMAGE_VDSO ? VDSO_KEY : op_table_key(fd);
	if (!region->table)
		return 0;
	*table = op_tables_find(tables, region->table, unwinding->time)
			 ?: op_tables_load(tables, region->table, fd, unwinding->time);
	return *table ? 0 : -1;
}

static int find_code(void *context, uint64_t address, struct op_code *code)
{
	const struct unwinding *unwinding = context;
	const struct op_mapping *mapping = op_space_find(&unwinding->process->space, address);
	const struct op_table *table = NULL;

	*code = (struct op_code){ .obstacle = mapping ? 0 : OP_STACK_UNREADABLE };
	if (!mapping)
		return 0;
	struct op_region *region = mapping->region;

	if (region->kind == OP_IMAGE_ANONYMOUS)
		code->rule.kind = OP_RULE_FRAME_POINTER;
	else if (find_table(unwinding, region, &table))
		return -1;
	region->walked = true;
	if (table && !table->cells)
		code->obstacle = OP_STACK_NO_ROOM;
	else if (!table && region->kind != OP_IMAGE_ANONYMOUS)
		code->obstacle = OP_STACK_NO_FILE;
	else if (table)
		code->rule =
			*op_table_find(unwinding->attributor->tables.memory.cells + table->first,
				       table->rows, address - mapping->start + mapping->offset);
	code->in_library = table && region != unwinding->process->program;
	return 0;
}

/* False if the BPF program is not to know of the mapping. */
static bool describe(const struct unwinding *unwinding, const struct op_mapping *mapping,
		     struct op_bpf_mapping *to)
{
	const struct op_region *region = mapping->region;
	uint64_t size = mapping->end - mapping->start;

	if (!region->walked || op_add_saturated(mapping->offset, size) > UINT32_MAX)
		return false;
	*to = (struct op_bpf_mapping){ mapping->start, (uint32_t)size,
				       .offset = (uint32_t)mapping->offset };
	if (region->kind == OP_IMAGE_ANONYMOUS)
		return true;
	const struct op_table *table =
		op_tables_find(&unwinding->attributor->tables, region->table, unwinding->time);

	if (!table || !table->cells ||
	    (region->reuses_addresses && unwinding->time < region->time + SETTLING_TIME))
		return false;
	to->table = table->first;
	to->rows = table->rows;
	return true;
}

static void publish(const struct unwinding *unwinding, uint64_t id)
{
	struct op_attributor *attributor = unwinding->attributor;
	struct op_bpf_space *slot = &attributor->tables.memory.spaces[id % OP_BPF_SPACES];
	size_t count = 0;

	__atomic_store_n(&slot->serial, 0, __ATOMIC_SEQ_CST);
	op_vec_each(mapping, &unwinding->process->space)
		if (count < OP_BPF_MAPPINGS)
			count += describe(unwinding, mapping, &slot->mappings[count]);
	slot->count = count;
	slot->id = id;
	__atomic_store_n(&slot->serial, ++attributor->tasks.serial, __ATOMIC_SEQ_CST);
}

/* The recorder does not see the BPF program use a table. */
static void mark_tables_used(const struct unwinding *unwinding)
{
	struct op_task_process *process = unwinding->process;

	if (unwinding->time < process->tables_used + USE_INTERVAL)
		return;
	process->tables_used = unwinding->time;
	op_vec_each(mapping, &process->space)
		op_tables_find(&unwinding->attributor->tables, mapping->region->table,
			       unwinding->time);
}

/* How many of the BPF program's frames are sound: it may have gone by mappings since replaced. */
static unsigned sound_frames(const struct op_task_process *process,
			     const struct op_user_stack *user)
{
	for (unsigned i = 0; user->serial && process->serial > user->serial && i < user->depth;
	     i++) {
		uint64_t frame = user->frames[i];
		const struct op_mapping *mapping = op_space_find(
			&process->space, (frame & OP_WALKED_ADDRESS) - !(frame & OP_WALKED_EXACT));

		if (!mapping ||
		    (mapping->region->serial > user->serial &&
		     !(mapping->region->kind == OP_IMAGE_ANONYMOUS && frame & OP_WALKED_UNTABLED)))
			return i;
	}
	return user->depth;
}

static int walk(struct unwinding *unwinding, const struct op_user_stack *user, unsigned limit,
		struct op_frames *frames)
{
	unsigned sound = sound_frames(unwinding->process, user);

	if (op_walk_stack(user, limit, find_code, unwinding, frames))
		return -1;
	if (sound < user->depth && sound < frames->len) {
		frames->len = sound + 1;
		frames->end = OP_STACK_NOT_READY;
	}
	if (user->method != OP_UNWIND_BPF || !unwinding->attributor->tables.memory.spaces)
		return 0;
	if (user->result == OP_WALK_GOES_ON || sound < user->depth)
		publish(unwinding, user->space);
	mark_tables_used(unwinding);
	return 0;
}

/* A function without a frame cannot be told from its caller, so the stack may seem whole. */
static int note_guess(const struct unwinding *unwinding, const struct op_frames *frames)
{
	if (frames->len < 2 || !(frames->at[0] & OP_WALKED_UNTABLED))
		return 0;
	const struct op_mapping *mapping =
		op_space_find(&unwinding->process->space, frames->at[0] & OP_WALKED_ADDRESS);
	op_auto_buf struct op_buf text = { 0 };

	if (!mapping || ++mapping->region->guesses % (GUESSES_TO_NOTE * 100) != GUESSES_TO_NOTE)
		return 0;
	op_buf_printf(&text,
		      "%s%s has no unwind tables, so frame pointers gave its callers. A function "
		      "that had no frame when it was sampled lacks its direct caller.",
		      mapping->region->kind == OP_IMAGE_FILE ? "code in " : "generated code",
		      mapping->region->kind == OP_IMAGE_FILE ? mapping->region->path : "");
	struct op_note note = { op_buf_text(&text) };

	return op_catalog_add(unwinding->attributor->catalog, OP_NOTE, &note) ? 0 : -1;
}

/* Until an exec has loaded its program, the thread has the registers of the last one. */
static bool has_stale_registers(struct op_task_process *process, const struct op_user_stack *user)
{
	uint64_t pc = user->depth ? user->frames[0] & OP_WALKED_ADDRESS : user->walk.pc;

	process->has_run = process->has_run || op_space_find(&process->space, pc);
	return !process->has_run && process->generation;
}

int attribute_unwind(struct op_attributor *attributor, struct op_task_process *process,
		     struct op_record *record, uint64_t callers[OP_MAX_STACK_DEPTH])
{
	struct unwinding unwinding = { attributor, process, record->time };
	struct op_sample_record *sample = &record->sample;
	const struct op_user_stack *user = sample->user;
	unsigned depth = sample->kernel_depth, own = !sample->kernel;
	struct op_frames frames;

	sample->user = NULL;
	if (user && attributor->in_gap)
		sample->stack_end = OP_STACK_UNSEEN;
	if (!user || attributor->in_gap)
		return 0;
	if (has_stale_registers(process, user) && sample->kernel) {
		sample->stack_end = OP_STACK_ROOT;
		return 0;
	}
	if (walk(&unwinding, user, attributor->config.stack_depth - depth + own, &frames) ||
	    note_guess(&unwinding, &frames))
		return -1;
	for (unsigned i = 0; i < depth; i++)
		callers[i] = sample->callers[i];
	if (frames.len > own) {
		memcpy(callers + depth, frames.at + own, (frames.len - own) * sizeof(*callers));
		depth += frames.len - own;
	}
	sample->callers = callers;
	sample->depth = (uint16_t)depth;
	sample->stack_end = frames.end;
	return 0;
}
