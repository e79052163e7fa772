// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel withholds a set-ID program's privileges if the thread is traced during the exec. The
 * program has not begun when that shows, so it is made to execute itself again once detached.
 */
#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

bool process_lacks_privileges(pid_t tid)
{
	op_auto_buf struct op_buf text = { 0 };
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", process_listed_id(tid));
	if (stat(path, &status) || !(status.st_mode & (S_ISUID | S_ISGID) ||
				     getxattr(path, "security.capability", NULL, 0) > 0))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/status", process_listed_id(tid));
	op_read_file(AT_FDCWD, path, 1 << 20, &text);
	return !strstr(op_buf_text(&text), "\nNoNewPrivs:\t1");
}

/* Where the path that was given to exec lies, if it still leads to the program; or else 0. */
static uint64_t find_path(pid_t tid)
{
	op_auto_close int proc = op_proc_open((uint32_t)tid);
	op_auto_buf struct op_buf vector = { 0 };
	char name[PATH_MAX] = "", path[PATH_MAX + 8];
	struct stat program, named;
	Elf64_auxv_t entry = { 0 };

	op_read_file(proc, "auxv", 1 << 16, &vector);
	for (size_t at = 0; entry.a_type != AT_EXECFN; at += sizeof(entry)) {
		if (at + sizeof(entry) > vector.len)
			return 0;
		memcpy(&entry, vector.data + at, sizeof(entry));
	}
	process_read_memory(tid, entry.a_un.a_val, name, sizeof(name) - 1);
	snprintf(path, sizeof(path), "%s/%s", *name == '/' ? "root" : "cwd", name);
	if (fstatat(proc, "exe", &program, 0) || fstatat(proc, path, &named, 0) ||
	    program.st_dev != named.st_dev || program.st_ino != named.st_ino)
		return 0;
	return entry.a_un.a_val;
}

bool process_repeat_exec(pid_t tid)
{
	struct user_regs_struct registers;
	uint64_t path = find_path(tid), count;

	if (!path || !process_get_registers(tid, &registers))
		return false;
	/* The stack has the number of arguments, those, a NULL and the environment. */
	uint64_t sp = process_walk_from(&registers).registers[OP_REG_SP];

	if (process_read_memory(tid, sp, &count, sizeof(count)) != sizeof(count))
		return false;
	struct process_call call = { SYS_execve, .args = { path, sp + 8, sp + 8 * (count + 2) } };

	return process_force_call(tid, registers, &call);
}
