// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/snapshot.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "libop/attribute/space.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/image/headers.h"

enum {
	MAX_MAPS_SIZE = 64 << 20
};

static int list_ids(int dir, struct op_ids *ids)
{
	op_auto_list struct op_list names = { 0 };

	if (op_list_dir(dir, ".", &names))
		return -1;
	op_vec_each(name, &names) {
		uint32_t id = op_proc_id(dir, *name);

		if (id && op_vec_push(ids, id))
			return -1;
	}
	return 0;
}

static int open_threads(uint32_t pid)
{
	op_auto_close int proc = op_proc_open(pid);

	return proc < 0 ? -1 : openat(proc, "task", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int op_list_threads(uint32_t pid, struct op_ids *tids)
{
	op_auto_close int threads = open_threads(pid);

	return threads < 0 ? -1 : list_ids(threads, tids);
}

/* The one character that the kernel escapes in these paths. */
static void restore_newlines(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
bool op_parse_mapping(char *line, struct op_map_record *map)
{
	char *fields[5], *dash;

	for (size_t i = 0; i < OP_COUNT(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!fields[4] || !strchr(fields[1], 'x'))
		return false;
	*map = (struct op_map_record){
		.start = strtoull(fields[0], &dash, 16),
		.offset = strtoull(fields[2], NULL, 16),
		.inode = strtoull(fields[4], NULL, 10),
		.path = line ? line + strspn(line, " ") : "",
	};
	map->size = *dash ? strtoull(dash + 1, NULL, 16) - map->start : 0;
	if (line)
		restore_newlines(line);
	return true;
}

/* The mapping that exec made of the program's last code segment; of size 0 if it is unknown. */
static struct op_map_record original_code(uint32_t pid, const char *program)
{
	op_auto_close int proc = op_proc_open(pid);
	struct stat status;
	op_auto_close int fd = op_open_regular(proc, "exe", 0, &status);
	uint64_t end = op_proc_stat(proc, OP_STAT_END_CODE);
	struct op_map_record code = { .path = program };
	struct op_headers headers;
	Elf64_Phdr header;

	op_headers_open(&headers, fd);
	while (op_headers_next(&headers, &header))
		if (header.p_type == PT_LOAD && header.p_flags & PF_X && header.p_filesz < end)
			code = (struct op_map_record){ end - header.p_filesz, header.p_filesz,
						       header.p_offset, status.st_ino,
						       .path = program };
	return code;
}

/* Where anonymous memory has replaced the program's code, the history begins with that code. */
static int push_replaced_code(struct op_record record, const struct op_map_record *maps,
			      size_t count, const char *program, struct op_queue *queue,
			      struct op_error *error)
{
	record.map.path = NULL;
	for (const struct op_map_record *map = maps; map < maps + count; map++) {
		if (!op_path_is_anonymous(map->path) || op_starts_with(map->path, "[v"))
			continue;
		if (!record.map.path)
			record.map = original_code(record.pid, program);
		if (map->start < record.map.start + record.map.size &&
		    record.map.start < map->start + map->size)
			return op_queue_push(queue, &record, error);
	}
	return 0;
}

/* Returns the number of mappings that the thread shows, or -1. */
static int push_mappings(int thread, struct op_record record, struct op_queue *queue,
			 struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 };
	OP_VEC(struct op_map_record) maps = { 0 };
	char program[PATH_MAX] = "";
	int result = 0;

	if (readlinkat(thread, "exe", program, sizeof(program) - 1) < 0)
		return 0; /* a kernel thread, a zombie, or not ours to read */
	op_read_file(thread, "maps", MAX_MAPS_SIZE, &text);

	record.type = OP_RECORD_MAP;
	for (char *rest = *op_buf_text(&text) ? (char *)text.data : NULL; rest && !result;) {
		if (!op_parse_mapping(strsep(&rest, "\n"), &record.map))
			continue;
		if (op_vec_push(&maps, record.map)) {
			result = op_fail_memory(error);
		} else if (strcmp(record.map.path, program) == 0) {
			/* The first file that a process is said to map counts as its program. */
			maps.at[maps.len - 1] = maps.at[0];
			maps.at[0] = record.map;
		}
	}
	if (!result && maps.len)
		result = push_replaced_code(record, maps.at, maps.len, program, queue, error);
	for (size_t i = 0; i < maps.len && !result; i++) {
		record.map = maps.at[i];
		result = op_queue_push(queue, &record, error);
	}
	result = result ? -1 : (int)maps.len;
	op_vec_free(&maps);
	return result;
}

int op_snapshot_process(uint32_t pid, uint64_t time, struct op_queue *queue, struct op_error *error)
{
	op_auto_close int threads = open_threads(pid);
	op_auto_list struct op_list names = { 0 };
	int mappings = 0;

	op_list_dir(threads, ".", &names);
	op_vec_each(name, &names) {
		struct op_record record = { .time = time,
					    .type = OP_RECORD_FOUND,
					    .pid = pid,
					    .tid = op_proc_id(threads, *name) };
		op_auto_close int thread = openat(threads, *name, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (!record.tid || op_read_line(thread, "comm", record.name, sizeof(record.name)))
			continue;
		if (op_queue_push(queue, &record, error))
			return -1;
		/* The main thread shows none if it has ended before the others. */
		if (!mappings)
			mappings = push_mappings(thread, record, queue, error);
		if (mappings < 0)
			return -1;
	}
	return 0;
}

int op_snapshot_machine(uint64_t time, struct op_queue *queue, struct op_error *error)
{
	OP_GUARD(op_ids_free) struct op_ids pids = { 0 };
	op_auto_close int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (proc < 0 || list_ids(proc, &pids))
		return op_fail_errno(error, "cannot list the running processes in /proc");
	op_vec_each(pid, &pids)
		if (op_snapshot_process(*pid, time, queue, error))
			return -1;
	return 0;
}
