// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded, it gives one process a bad disk and a bad clock, by the files in $FAULTS:
 *
 *	stall		while it exists, writes to files and syncs do not return
 *	stall-copies	the same, for the copies of binaries alone
 *	stalled		is created when a call has begun to wait
 *	clock		holds the seconds to add to the wall clock
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int open_fault(const char *name, int flags)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s", getenv("FAULTS"), name);
	return open(path, flags | O_CLOEXEC, 0644);
}

static void stall(const char *name, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return;
	for (int flag; (flag = open_fault(name, O_RDONLY)) >= 0; usleep(10000)) {
		close(flag);
		close(open_fault("stalled", O_WRONLY | O_CREAT));
	}
}

ssize_t write(int fd, const void *buf, size_t n)
{
	stall("stall", fd);
	return syscall(SYS_write, fd, buf, n);
}

int fdatasync(int fildes)
{
	stall("stall", fildes);
	return (int)syscall(SYS_fdatasync, fildes);
}

int fsync(int fd)
{
	stall("stall", fd);
	stall("stall-copies", fd);
	return (int)syscall(SYS_fsync, fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	int fd = clock_id == CLOCK_REALTIME ? open_fault("clock", O_RDONLY) : -1;
	int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
	char text[32] = "";

	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
		tp->tv_sec += strtol(text, NULL, 10);
	if (fd >= 0)
		close(fd);
	return result;
}
