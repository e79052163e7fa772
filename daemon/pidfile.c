// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/pidfile.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "daemon/litter.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

#define PID_FILE "lock"

enum {
	DYING_MILLISECONDS = 10000
};

static pid_t read_pid(int dir)
{
	op_auto_close int fd = op_open_regular(dir, PID_FILE, O_NOFOLLOW, NULL);
	char text[32] = "";
	uint64_t pid;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return 0;
	text[strcspn(text, " \r\n")] = '\0';
	return op_parse_number(text, INT32_MAX, &pid) ? (pid_t)pid : 0;
}

pid_t op_pidfile_daemon(int dir)
{
	pid_t pid = read_pid(dir);
	op_auto_close int proc = op_proc_open((uint32_t)pid);
	char line[64];

	if (op_read_line(proc, "comm", line, sizeof(line)) || strcmp(line, "oprofiled") != 0)
		return 0;
	/* A process that is exiting, or that nobody has waited for, has no memory. */
	return op_read_line(proc, "statm", line, sizeof(line)) || *line == '0' ? 0 : pid;
}

/* SIGKILL stays pending for as long as the process exists. */
static bool has_been_killed(pid_t pid)
{
	op_auto_buf struct op_buf status = { 0 };
	const char *const label = "\nShdPnd:";
	op_auto_close int proc = op_proc_open((uint32_t)pid);

	op_read_file(proc, "status", 1 << 20, &status);
	const char *line = strstr(op_buf_text(&status), label);

	return line && strtoull(line + strlen(label), NULL, 16) >> (SIGKILL - 1) & 1;
}

void op_pidfile_await_killed(int dir)
{
	pid_t pid = read_pid(dir);
	op_auto_close int process = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

	if (process >= 0 && has_been_killed(pid))
		poll(&(struct pollfd){ .fd = process, .events = POLLIN }, 1, DYING_MILLISECONDS);
}

int op_pidfile_clear_stale(int dir, const char *path, struct op_error *error)
{
	struct stat status;

	if (fstatat(dir, PID_FILE, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	pid_t pid = op_pidfile_daemon(dir);

	if (pid && pid != getpid())
		return op_fail(error, EBUSY,
			       "%s/" PID_FILE " belongs to another oprofiled (pid %d), probably "
			       "OProfile's. End that daemon, or use another --session-dir.",
			       path, pid);
	op_warn("Detected stale lock file. Removing.");
	if (unlinkat(dir, PID_FILE, 0) && errno != ENOENT)
		return op_fail_errno(error, "cannot remove %s/" PID_FILE, path);
	return 0;
}

int op_pidfile_write(int dir)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%d", getpid());

	op_litter_clear_drafts(dir, PID_FILE);
	return op_replace_file(dir, PID_FILE, text, (size_t)length, 0644);
}

void op_pidfile_remove(int dir)
{
	if (read_pid(dir) == getpid())
		unlinkat(dir, PID_FILE, 0);
}
