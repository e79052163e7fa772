// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/names.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/ftrace/fs.h"

enum {
	MAX_NAME_LENGTH = 15,
	AMPLE_NAMES = 4096
};

void op_task_names_put(struct op_map *names, pid_t task, const char *name)
{
	struct op_map_slot *slot = op_map_put(names, (uint64_t)task);

	if (!slot)
		return;
	free(slot->pointer);
	slot->pointer = strndup(name, OP_MIN(strcspn(name, "\n"), MAX_NAME_LENGTH));
}

static void add_threads(struct op_map *names, const char *process)
{
	op_auto_list struct op_list threads = { 0 };
	char path[PATH_MAX], name[MAX_NAME_LENGTH + 1];
	uint64_t id;

	snprintf(path, sizeof(path), "/proc/%s/task", process);
	op_list_dir(AT_FDCWD, path, &threads);
	op_vec_each(thread, &threads) {
		snprintf(path, sizeof(path), "/proc/%s/task/%s/comm", process, *thread);
		if (op_parse_number(*thread, INT_MAX, &id) &&
		    op_read_line(AT_FDCWD, path, name, sizeof(name)) == 0)
			op_task_names_put(names, (pid_t)id, name);
	}
}

void op_task_names_add_living(struct op_map *names)
{
	op_auto_list struct op_list entries = { 0 };
	uint64_t id;

	if (op_ftrace_shares_pids())
		op_list_dir(AT_FDCWD, "/proc", &entries);
	op_vec_each(entry, &entries)
		if (op_parse_number(*entry, INT_MAX, &id))
			add_threads(names, *entry);
}

void op_task_names_add_traced(struct op_map *names)
{
	op_auto_list struct op_list lines = { 0 };
	struct op_error ignored;
	uint64_t id;

	op_ftrace_lines(NULL, "saved_cmdlines", &lines, &ignored);
	op_vec_each(line, &lines) {
		char *name = *line;

		if (op_parse_number(strsep(&name, " "), INT_MAX, &id) && name &&
		    strcmp(name, "<...>") != 0)
			op_task_names_put(names, (pid_t)id, name);
	}
}

bool op_task_names_are_fleeting(void)
{
	long long count;

	return tracefs_instance_file_read_number(NULL, "saved_cmdlines_size", &count) ||
	       count < AMPLE_NAMES;
}

/* libtraceevent takes a blank name for the end of the list. */
void op_task_names_print(const struct op_map *names, struct op_buf *text)
{
	op_map_each(slot, names) {
		const char *name = slot->pointer;

		if (name && name[strspn(name, " \t\r\v\f")])
			op_buf_printf(text, "%" PRIu64 " %s\n", slot->key, name);
	}
}

void op_task_names_free(struct op_map *names)
{
	op_map_each(slot, names)
		free(slot->pointer);
	op_map_free(names);
}
