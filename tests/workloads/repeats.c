// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: `emit` is called WRITES times and makes one write each time, `touch` takes PAGES
 * page faults, and `work` spins for MICROSECONDS. It changes CPU between the three, if it can.
 * Usage: repeats WRITES [PAGES [MICROSECONDS]]
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static cpu_set_t allowed;

static void move(void)
{
	cpu_set_t others = allowed;

	CPU_CLR(sched_getcpu(), &others);
	sched_setaffinity(0, sizeof(others), &others);
}

__attribute__((noinline)) static void emit(int fd)
{
	if (write(fd, "", 1) != 1)
		exit(1);
}

__attribute__((noinline)) static void touch(size_t pages)
{
	size_t page = (size_t)getpagesize(), size = (pages + 1) * page;
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		((volatile char *)memory)[i * page] = 1;
}

__attribute__((noinline)) static void work(long microseconds)
{
	spin(microseconds);
}

int main(int argc, char **argv)
{
	int fd = open("/dev/null", O_WRONLY);

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long writes = argc > 1 ? atol(argv[1]) : 0; writes > 0; writes--)
		emit(fd);
	move();
	touch(argc > 2 ? (size_t)atol(argv[2]) : 0);
	move();
	work(argc > 3 ? atol(argv[3]) : 0);
	return 0;
}
