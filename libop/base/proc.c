// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/proc.h"

#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "libop/base/file.h"

/* With a number in each namespace from that of /proc inwards, ours would have more than one. */
static bool proc_is_ours(void)
{
	static int verdict;

	if (!verdict) {
		op_auto_buf struct op_buf status = { 0 };

		op_read_file(AT_FDCWD, "/proc/self/status", 1 << 20, &status);
		const char *line = strstr(op_buf_text(&status), "\nNSpid:\t");

		line = line ? strpbrk(line + strlen("\nNSpid:\t"), "\t\n") : NULL;
		verdict = line && *line == '\t' ? -1 : 1;
	}
	return verdict > 0;
}

static long number_in_proc(uint32_t pid)
{
	op_auto_close int handle = (int)syscall(SYS_pidfd_open, pid, 0);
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

	snprintf(path, sizeof(path), "/proc/%ld", proc_is_ours() ? pid : number_in_proc(pid));
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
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
