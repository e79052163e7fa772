// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/file.h"

#include <limits.h>
#include <string.h>

int op_open_regular(int dir, const char *path, int flags, struct stat *status)
{
	op_auto_close int handle = openat(dir, path, O_PATH | O_CLOEXEC | flags);
	struct stat own_status;
	char link[40];

	if (!status)
		status = &own_status;
	if (handle < 0 || fstat(handle, status))
		return -1;
	if (!S_ISREG(status->st_mode)) {
		errno = EINVAL;
		return -1;
	}
	/* Reopen the very inode that was checked. O_NONBLOCK declines to wait for a lease. */
	flags |= O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	int fd = open(link, flags & ~O_NOFOLLOW);

	return fd < 0 && errno == ENOENT ? openat(dir, path, flags) : fd; /* no /proc */
}

int op_read_rest(int fd, size_t limit, struct op_buf *into)
{
	for (size_t total = 0; total <= limit;) {
		size_t step = OP_MAX(total, (size_t)4096);
		uint8_t *place = op_buf_reserve(into, step);

		if (!place) {
			errno = ENOMEM;
			return -1;
		}
		ssize_t got = read(fd, place, step);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return (int)got;
		into->len += (size_t)got;
		total += (size_t)got;
	}
	errno = EFBIG;
	return -1;
}

int op_read_file(int dir, const char *path, size_t limit, struct op_buf *into)
{
	struct stat status;
	op_auto_close int fd = op_open_regular(dir, path, 0, &status);

	if (fd < 0)
		return -1;
	if ((uint64_t)status.st_size > limit) {
		errno = EFBIG;
		return -1;
	}
	return op_read_rest(fd, limit, into);
}

int op_read_line(int dir, const char *path, char *line, size_t size)
{
	op_auto_close int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, line, size - 1);

	line[got < 0 ? 0 : got] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return got < 0 ? -1 : 0;
}

long op_read_number(const char *path, long fallback)
{
	char line[32], *end;

	if (op_read_line(AT_FDCWD, path, line, sizeof(line)))
		return fallback;
	long number = strtol(line, &end, 10);

	return end == line ? fallback : number;
}

int op_read_at(int fd, void *into, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)into + done, size - done, (off_t)(offset + done));

		if (got == 0)
			errno = ENODATA;
		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

int op_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const char *)bytes + done, size - done);

		if (put >= 0)
			done += (size_t)put;
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

int op_replace_file(int dir, const char *name, const void *bytes, size_t size, mode_t mode)
{
	char temporary[PATH_MAX];

	snprintf(temporary, sizeof(temporary), "%s.%d.tmp", name, getpid());
	unlinkat(dir, temporary, 0);
	op_auto_close int fd =
		openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return -1;
	if (!op_write_all(fd, bytes, size) && !renameat(dir, temporary, dir, name))
		return 0;
	int saved = errno;

	unlinkat(dir, temporary, 0);
	errno = saved;
	return -1;
}

int op_make_dirs(const char *path, mode_t mode)
{
	char partial[PATH_MAX];

	if (!*path || !op_copy_text(partial, sizeof(partial), path)) {
		errno = *path ? ENAMETOOLONG : ENOENT;
		return -1;
	}
	for (char *slash = partial; slash;) {
		slash = strchr(slash + 1, '/');
		if (slash)
			*slash = '\0';
		if (access(partial, F_OK) && mkdir(partial, mode) && errno != EEXIST)
			return -1;
		if (slash)
			*slash = '/';
	}
	return 0;
}

int op_list_dir(int dir, const char *path, struct op_list *names)
{
	int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	op_auto_closedir DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream) {
		op_close(&fd);
		return -1;
	}
	for (struct dirent *entry; (entry = readdir(stream));) {
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		if (op_list_add(names, entry->d_name))
			return -1;
	}
	op_list_sort(names);
	return 0;
}
