// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/copy.h"

#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/image/identity.h"

/* An access control list can shut out a user whom the mode lets in. */
static bool grants_all(int handle, mode_t rights, struct stat *status)
{
	char link[40];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	return !fstat(handle, status) && (status->st_mode & rights) == rights &&
	       getxattr(link, "system.posix_acl_access", NULL, 0) < 0;
}

bool op_file_is_public(const char *path, const struct stat *status)
{
	op_auto_close int handle = open("/", O_PATH | O_CLOEXEC);
	char parts[PATH_MAX], *rest = parts + 1;
	struct stat found;

	if (*path != '/' || !op_copy_text(parts, sizeof(parts), path))
		return false;
	while (rest) {
		op_auto_close int parent = op_take_fd(&handle);

		if (!grants_all(parent, S_IXUSR | S_IXGRP | S_IXOTH, &found))
			return false;
		handle = openat(parent, strsep(&rest, "/"), O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return grants_all(handle, S_IRUSR | S_IRGRP | S_IROTH, &found) &&
	       found.st_dev == status->st_dev && found.st_ino == status->st_ino;
}

static int copy_range(int from, int to, off_t at, off_t end)
{
	if (lseek(to, at, SEEK_SET) < 0)
		return -1;
	while (at < end) {
		ssize_t sent = sendfile(to, from, &at, (size_t)(end - at));

		if (sent == 0)
			errno = ESTALE;
		if (sent <= 0 && errno != EINTR)
			return -1;
	}
	return 0;
}

/* Holes stay holes, and whatever the original gains meanwhile is left out. */
static int copy_contents(int from, int to, off_t size)
{
	if (ioctl(to, FICLONE, from) == 0)
		return ftruncate(to, size);
	for (off_t at = 0, end; at < size; at = end) {
		off_t data = lseek(from, at, SEEK_DATA);

		if (data < 0 && errno == ENXIO)
			break;
		at = OP_MAX(at, data);
		end = lseek(from, at, SEEK_HOLE);
		end = end > at ? OP_MIN(end, size) : size;
		if (copy_range(from, to, at, end))
			return -1;
	}
	return ftruncate(to, size);
}

/* A build ID alone would not show that the rest of the file was being rewritten. */
static bool is_unchanged(const struct op_original *original)
{
	struct stat now;

	return !fstat(original->fd, &now) && now.st_size == original->status.st_size &&
	       op_nanoseconds(now.st_mtim) == op_nanoseconds(original->status.st_mtim);
}

static int fill(int copy, const struct op_original *original, const struct op_access *access)
{
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, original->status.st_mtim };

	if (copy_contents(original->fd, copy, original->status.st_size))
		return -1;
	if (!is_unchanged(original) || !op_file_has_identity(copy, original->identity)) {
		errno = ESTALE;
		return -1;
	}
	if (original->public && access->shared &&
	    (fchown(copy, (uid_t)-1, access->group) || fchmod(copy, 0640)))
		return -1;
	return futimens(copy, times);
}

int op_copy_binary(const struct op_original *original, int shelf, const char *name,
		   const struct op_access *access, bool sync)
{
	op_auto_close int copy =
		openat(shelf, OP_COPY_IN_PROGRESS, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
		       original->public && !access->restricted ? 0644 : 0600);

	if (copy < 0)
		return -1;
	if (!fill(copy, original, access) && !(sync && fsync(copy)) &&
	    !renameat(shelf, OP_COPY_IN_PROGRESS, shelf, name))
		return 0;
	int saved = errno;

	unlinkat(shelf, OP_COPY_IN_PROGRESS, 0);
	errno = saved;
	return -1;
}
