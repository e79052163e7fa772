// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The file that carries a process's names to the recorders, who learn of it from its executable
 * mapping. Failures return -1 with errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed one is closed. */
struct agent_file {
	pid_t owner; /* the process that made it */
	int fd;
	dev_t device;
	ino_t inode;
	off_t size;
	void *mapping;
	uint64_t made; /* by the monotonic clock */
	char path[PATH_MAX];
};

/* Makes a new file in the first directory that will do, and deletes abandoned ones there. */
int agent_file_create(struct agent_file *file, const void *header, size_t size);
/* False in a child of the owner, and once the program has closed the descriptor. */
bool agent_file_is_usable(const struct agent_file *file);
/* Adds all of the bytes, or none. */
int agent_file_append(struct agent_file *file, const void *bytes, size_t size);
/* Deletes it, unless it is another process's or a recorder may be yet to open it. */
void agent_file_retire(const struct agent_file *file);
/* Keeps errno. */
void agent_file_close(struct agent_file *file);
