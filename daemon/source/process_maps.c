// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the recorder of execs, threads and code, from what /proc shows when a sample needs them. */
#include <limits.h>
#include <string.h>

#include "daemon/source/process_sampler.h"
#include "daemon/source/snapshot.h"
#include "libop/base/file.h"

enum {
	MAX_MAPS_SIZE = 64 << 20,
	/* In nanoseconds. It is about ten times what reading costs. */
	REST_PER_BYTE = 100
};

struct mappings {
	struct op_map_record *at;
	size_t len, cap;
};

static bool has_code_at(const struct process *process, uint64_t pc)
{
	size_t below = op_count_up_to(&process->code, pc);

	return below && pc < process->code.at[below - 1].end;
}

static uint64_t key_of(const struct op_map_record *map)
{
	return op_hash_text(
		op_mix(op_mix(op_mix(op_mix(map->start) + map->size) + map->offset) + map->inode),
		map->path);
}

static void begin_program(struct process_sampler *sampler, struct process_thread *thread)
{
	struct process *process = thread->process;
	struct op_record exec = { .type = OP_RECORD_EXEC, .tid = (uint32_t)process->pid };
	struct process_thread *main = op_map_pointer(&sampler->by_tid, (uint64_t)process->pid);

	if (!process->described)
		process_emit(sampler, thread,
			     (struct op_record){ .type = OP_RECORD_FORK, .tid = exec.tid });
	else if (main)
		process_end_wait(sampler, main);
	op_copy_text(exec.name, sizeof(exec.name), thread->name);
	process_emit(sampler, thread, exec);
	op_map_free(&process->mappings);
	process->described = true;
	process->generation++;
}

/* The first file that a process is said to map counts as its program. */
static int send_new(struct process_sampler *sampler, struct process_thread *thread,
		    const struct mappings *maps, const char *program)
{
	struct process *process = thread->process;
	op_auto_map struct op_map known = process->mappings;

	process->mappings = (struct op_map){ 0 };
	process->code.len = 0;
	for (int round = 0; round < 2; round++)
		op_vec_each(map, maps)
			if ((strcmp(map->path, program) == 0) != round &&
			    !op_map_find(&known, key_of(map)))
				process_emit(
					sampler, thread,
					(struct op_record){ .type = OP_RECORD_MAP, .map = *map });
	op_vec_each(map, maps) {
		struct process_range range = { map->start, map->start + map->size };

		if (!op_map_put(&process->mappings, key_of(map)) ||
		    op_vec_push(&process->code, range))
			return -1;
	}
	return 0;
}

static bool read_mappings(struct process_sampler *sampler, struct process_thread *thread,
			  bool executed)
{
	struct process *process = thread->process;
	char path[64], program[PATH_MAX] = "";
	struct op_buf *text = &sampler->text;
	struct mappings maps = { 0 };
	struct op_map_record map;
	int failed = 0;

	snprintf(path, sizeof(path), "/proc/%d/exe", process_listed_id(thread->tid));
	if (readlink(path, program, sizeof(program) - 1) < 0)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/maps", process_listed_id(thread->tid));
	op_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	text->len = 0;
	if (op_read_rest(fd, MAX_MAPS_SIZE, text) || !*op_buf_text(text))
		return false;
	for (char *rest = (char *)text->data; rest && !failed;)
		if (op_parse_mapping(strsep(&rest, "\n"), &map))
			failed = op_vec_push(&maps, map);
	struct stat status = { 0 };

	/* Without random addresses, two programs can have one layout. */
	snprintf(path, sizeof(path), "/proc/%d/exe", process_listed_id(thread->tid));
	stat(path, &status);
	if (executed || status.st_ino != process->program)
		begin_program(sampler, thread);
	process->program = status.st_ino;
	process->layout = thread->layout;
	process->stale = false;
	process->next_reading = op_now() + text->len * REST_PER_BYTE;
	if (failed || send_new(sampler, thread, &maps, program))
		(void)op_fail_memory(&sampler->error);
	op_vec_free(&maps);
	return true;
}

bool process_describe(struct process_sampler *sampler, struct process_thread *thread, uint64_t pc)
{
	struct process *process = thread->process;
	bool executed = !process->described ||
			memcmp(&process->layout, &thread->layout, sizeof(thread->layout)) != 0;

	/* It is 0 in the middle of an exec or an exit, and in a process that is closed to us. */
	if (!thread->layout.start_stack)
		return false;
	if ((executed || (pc && !has_code_at(process, pc)) ||
	     (process->stale && op_now() >= process->next_reading)) &&
	    !read_mappings(sampler, thread, executed))
		return false;
	bool known = thread->generation == process->generation;
	struct op_record record = { .type = known || thread->tid == process->pid
						    ? OP_RECORD_NAME
						    : OP_RECORD_FOUND };

	op_copy_text(record.name, sizeof(record.name), thread->name);
	if (!known || thread->renamed)
		process_emit(sampler, thread, record);
	thread->generation = process->generation;
	thread->renamed = false;
	return true;
}
