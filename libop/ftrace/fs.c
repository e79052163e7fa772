// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/fs.h"

#include <string.h>

#include "libop/base/file.h"

#define MAX_FILE_SIZE ((size_t)1 << 30)
/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

int op_ftrace_mount(struct op_error *error)
{
	const char *root = tracefs_tracing_dir();

	if (root && access(root, R_OK | X_OK) == 0)
		return 0;
	if (root)
		return op_fail(error, EACCES, "this user may not read %s; run as root", root);
	if (geteuid())
		return op_fail(error, EACCES, "tracefs is not mounted; run as root");
	return op_fail(error, ENODEV,
		       "tracefs cannot be mounted on /sys/kernel/tracing: either the kernel lacks "
		       "CONFIG_FTRACE, or this container may not mount it");
}

static int fail_on(struct tracefs_instance *instance, const char *action, const char *file,
		   struct op_error *error)
{
	int code = errno;
	op_auto_free char *folder = tracefs_instance_get_dir(instance);

	op_error_set(error, code, "cannot %s %s/%s: %s", action, folder ?: "tracefs", file,
		     strerror(code));
	if (code == EPERM && !geteuid())
		op_error_append(error, ". The kernel denies it even to root, as under lockdown.");
	return -1;
}

int op_ftrace_open(struct tracefs_instance *instance, const char *file, int flags,
		   struct op_error *error)
{
	int fd = tracefs_instance_file_open(instance, file, flags | O_CLOEXEC);

	return fd < 0 ? fail_on(instance, "open", file, error) : fd;
}

int op_ftrace_read(struct tracefs_instance *instance, const char *file, struct op_buf *into,
		   struct op_error *error)
{
	op_auto_close int fd = op_ftrace_open(instance, file, O_RDONLY, error);

	if (fd < 0)
		return -1;
	return op_read_rest(fd, MAX_FILE_SIZE, into) ? fail_on(instance, "read", file, error) : 0;
}

int op_ftrace_split(const char *text, const char *separators, struct op_list *parts)
{
	op_auto_free char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return -1;
	for (const char *part; (part = strsep(&rest, separators));)
		if (*part && op_list_add(parts, part))
			return -1;
	return 0;
}

int op_ftrace_lines(struct tracefs_instance *instance, const char *file, struct op_list *lines,
		    struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 };
	op_auto_list struct op_list all = { 0 };

	if (op_ftrace_read(instance, file, &text, error))
		return -1;
	if (op_ftrace_split(op_buf_text(&text), "\n", &all) || text.failed)
		return op_fail_memory(error);
	op_vec_each(line, &all)
		if (**line != '#' && strcmp(*line, "no pid") != 0 && op_list_add(lines, *line))
			return op_fail_memory(error);
	return 0;
}

char *op_ftrace_value(struct tracefs_instance *instance, const char *file, struct op_error *error)
{
	op_auto_list struct op_list lines = { 0 };
	op_auto_buf struct op_buf text = { 0 };

	if (op_ftrace_lines(instance, file, &lines, error))
		return NULL;
	op_vec_each(line, &lines)
		op_buf_printf(&text, "%s%s", text.len ? "\n" : "", *line);
	const char *joined = op_buf_text(&text);
	char *value = text.failed ? NULL : strdup(joined);

	if (!value)
		(void)op_fail_memory(error);
	return value;
}

/* Without the newline, a list would take the word only at close(), which reports no failure. */
static int put(struct tracefs_instance *instance, const char *file, int flags, const char *text,
	       struct op_error *error)
{
	op_auto_close int fd = op_ftrace_open(instance, file, O_WRONLY | flags, error);
	op_auto_buf struct op_buf line = { 0 };

	if (fd < 0)
		return -1;
	if (*text)
		op_buf_printf(&line, "%s\n", text);
	if (line.failed)
		return op_fail_memory(error);
	return op_write_all(fd, line.data, line.len) ? fail_on(instance, "write", file, error) : 0;
}

int op_ftrace_write(struct tracefs_instance *instance, const char *file, const char *text,
		    struct op_error *error)
{
	return put(instance, file, O_TRUNC, text, error);
}

int op_ftrace_append(struct tracefs_instance *instance, const char *file, const char *word,
		     struct op_error *error)
{
	return put(instance, file, O_APPEND, word, error);
}

int op_ftrace_count(struct tracefs_instance *instance, unsigned cpu,
		    struct op_ftrace_counts *counts, struct op_buf *text, struct op_error *error)
{
	const struct {
		const char *label;
		uint64_t *sum;
	} figures[] = {
		{ "entries:", &counts->waiting },     { "read events:", &counts->read },
		{ "overrun:", &counts->lost },	      { "commit overrun:", &counts->lost },
		{ "dropped events:", &counts->lost },
	};
	op_auto_list struct op_list lines = { 0 };
	char file[40];

	snprintf(file, sizeof(file), "per_cpu/cpu%u/stats", cpu);
	if (op_ftrace_lines(instance, file, &lines, error))
		return -1;
	op_vec_each(line, &lines) {
		for (size_t i = 0; i < OP_COUNT(figures); i++)
			if (op_starts_with(*line, figures[i].label))
				*figures[i].sum += strtoull(strchr(*line, ':') + 1, NULL, 10);
		if (text)
			op_buf_printf(text, "%s\n", *line);
	}
	return 0;
}

bool op_ftrace_shares_pids(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == FIRST_PID_NAMESPACE;
}
