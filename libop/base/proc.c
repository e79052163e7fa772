// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/proc.h"

#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "libop/base/file.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, in every kernel */

/* A task has a number in each namespace, from that of /proc inwards. 0 if there are too few. */
static uint32_t number_at(int dir, const char *name, const char *line, int level)
{
	op_auto_buf struct op_buf status = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "%s/status", name);
	op_read_file(dir, path, 1 << 20, &status);
	const char *at = strstr(op_buf_text(&status), line);

	for (int i = 0; at && i <= level; i++) {
		at = strpbrk(at + 1, "\t\n");
		at = at && *at == '\t' ? at : NULL;
	}
	return at ? (uint32_t)strtoul(at, NULL, 10) : 0;
}

/* How far our namespace lies within that of /proc. */
static int our_level(void)
{
	static int level = -1;

	if (level < 0) {
		int found = 0;

		while (number_at(AT_FDCWD, "/proc/self", "\nNSpid:", found + 1))
			found++;
		level = found;
	}
	return level;
}

bool op_proc_is_outer(void)
{
	return our_level();
}

long op_proc_number(uint32_t pid)
{
	if (!our_level())
		return pid;
	op_auto_close int handle = (int)syscall(SYS_pidfd_open, pid, 0);

	/* Since Linux 6.9, this flag admits a thread other than the first. */
	if (handle < 0)
		handle = (int)syscall(SYS_pidfd_open, pid, O_EXCL);
	op_auto_buf struct op_buf info = { 0 };
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", handle);
	op_read_file(AT_FDCWD, path, 1 << 16, &info);
	const char *line = strstr(op_buf_text(&info), "\nPid:");

	return line ? strtol(line + strlen("\nPid:"), NULL, 10) : -1;
}

int op_proc_open(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%ld", op_proc_number(pid));
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

uint32_t op_proc_id(int dir, const char *name)
{
	uint64_t listed;

	if (!op_parse_number(name, INT32_MAX, &listed))
		return 0;
	if (!our_level())
		return (uint32_t)listed;
	/* The tasks of a namespace beside ours have numbers at our level too. */
	uint32_t pid = number_at(dir, name, "\nNStgid:", our_level());

	if (!pid || op_proc_number(pid) != number_at(dir, name, "\nTgid:", 0))
		return 0;
	return number_at(dir, name, "\nNSpid:", our_level());
}

uint32_t op_proc_process_of(uint32_t tid)
{
	op_auto_close int proc = op_proc_open(tid);

	return number_at(proc, ".", our_level() ? "\nNStgid:" : "\nTgid:", our_level());
}

bool op_proc_in_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}

int op_proc_find(int proc, const char *path)
{
	op_auto_close int root =
		openat(proc, proc < 0 ? "/" : "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS | RESOLVE_IN_ROOT };

	if (root < 0)
		return -1;
	path += strspn(path, "/");
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* Older filters of system calls answer with EPERM. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		fd = openat(root, path, (int)how.flags);
	return fd;
}

int op_proc_open_found(int handle)
{
	op_auto_close int found = handle;
	char link[40];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", found);
	return found < 0 ? -1 : op_open_regular(AT_FDCWD, link, 0, NULL);
}

int op_proc_read_memory(int proc, uint64_t address, void *into, uint64_t size)
{
	op_auto_close int memory = openat(proc, "mem", O_RDONLY | O_CLOEXEC);

	return memory < 0 ? -1 : op_read_at(memory, into, size, address);
}

uint64_t op_proc_stat(int proc, enum op_stat_field field)
{
	op_auto_buf struct op_buf text = { 0 };

	op_read_file(proc, "stat", 1 << 16, &text);
	/* The second field is the name, which may hold anything. */
	const char *at = strrchr(op_buf_text(&text), ')');

	for (unsigned i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}
