// SPDX-License-Identifier: GPL-2.0-or-later
/* File access that is safe on paths which other users control. Failures return -1 with errno. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

#include "libop/base/buf.h"
#include "libop/base/text.h"

/*
 * Opens a regular file for reading. Anything else fails with EINVAL without being opened, so a FIFO
 * cannot block and a device sees no open. `flags` may hold O_NOFOLLOW; `status` may be NULL.
 */
int op_open_regular(int dir, const char *path, int flags, struct stat *status);

/* Appends the rest of the file to the buffer. More than `limit` bytes fail with EFBIG. */
int op_read_rest(int fd, size_t limit, struct op_buf *into);
int op_read_file(int dir, const char *path, size_t limit, struct op_buf *into);
/* The first line of a /proc or /sys file, without its newline. */
int op_read_line(int dir, const char *path, char *line, size_t size);
/* The number in a /proc or /sys file, or `fallback`. */
long op_read_number(const char *path, long fallback);
/* Reads exactly `size` bytes; a shorter file fails with ENODATA. */
int op_read_at(int fd, void *into, size_t size, uint64_t offset);

int op_write_all(int fd, const void *bytes, size_t size);
/* Replaces a file in one step: readers see the old contents or the new. */
int op_replace_file(int dir, const char *name, const void *bytes, size_t size, mode_t mode);
/* Like mkdir -p. */
int op_make_dirs(const char *path, mode_t mode);

/* Adds the names in a directory, after op_list_sort(), without "." and "..". */
int op_list_dir(int dir, const char *path, struct op_list *names);
