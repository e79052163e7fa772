// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/archive/target.h"

#include <string.h>

#include "libop/base/file.h"
#include "libop/image/search.h"

enum {
	BLOCK_SIZE = 64 * 1024
};

/* -1 with errno. */
static int open_dirs(const char *top, char *below)
{
	if (op_make_dirs(top, 0777))
		return -1;
	int dir = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (const char *name; dir >= 0 && (name = strsep(&below, "/"));) {
		if (!*name)
			continue;
		op_auto_close int parent = op_take_fd(&dir);

		if (!mkdirat(parent, name, 0777) || errno == EEXIST)
			dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return dir;
}

int pp_target_open_dir(const struct pp_target *target, const char *below, struct op_error *error)
{
	char path[PATH_MAX];

	errno = ENAMETOOLONG;
	int dir = op_path_below(path, "", below) ? open_dirs(target->path, path) : -1;

	if (dir >= 0)
		return dir;
	op_error_set_errno(error, "cannot create %s%s", target->path, below);
	if (error->code == ENOTDIR || error->code == ELOOP)
		op_error_append(error,
				". No link below the output directory is followed; choose an "
				"empty one");
	return -1;
}

static bool has_same_bytes(int fd, uint64_t size, int dir, const char *name)
{
	uint8_t ours[BLOCK_SIZE], theirs[BLOCK_SIZE];
	struct stat status;
	op_auto_close int other = op_open_regular(dir, name, O_NOFOLLOW, &status);

	if (other < 0 || (uint64_t)status.st_size != size)
		return false;
	for (uint64_t at = 0; at < size; at += BLOCK_SIZE) {
		size_t part = OP_MIN(size - at, (uint64_t)BLOCK_SIZE);

		if (op_read_at(fd, ours, part, at) || op_read_at(other, theirs, part, at) ||
		    memcmp(ours, theirs, part) != 0)
			return false;
	}
	return true;
}

/* Blocks of zeros become holes, so a sparse file stays as small as it was. -1 with errno. */
static int copy_bytes(int from, int to, const struct stat *status)
{
	static const uint8_t zeros[BLOCK_SIZE];
	uint8_t block[BLOCK_SIZE];

	for (off_t at = 0; at < status->st_size; at += BLOCK_SIZE) {
		off_t data = lseek(from, at, SEEK_DATA);

		if (data < 0 && errno == ENXIO)
			break;
		at = OP_MAX(at, OP_MIN(data, status->st_size));
		size_t size = (size_t)OP_MIN(status->st_size - at, (off_t)BLOCK_SIZE);

		if (op_read_at(from, block, size, (uint64_t)at) ||
		    (memcmp(block, zeros, size) != 0 &&
		     (lseek(to, at, SEEK_SET) < 0 || op_write_all(to, block, size))))
			return -1;
	}
	return ftruncate(to, status->st_size)
		       ?: futimens(to, (struct timespec[]){ status->st_atim, status->st_mtim });
}

/* The copy has another owner and group, so what not everyone could read is for its owner alone. */
static int create_copy(int fd, const struct stat *status, int dir, const char *name)
{
	mode_t mode = (status->st_mode & (status->st_mode & S_IROTH ? 0755 : 0700)) | S_IRUSR;
	op_auto_close int copy = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (copy < 0)
		return -1;
	if (!copy_bytes(fd, copy, status) && !close(op_take_fd(&copy)))
		return 0;
	int reason = errno;

	unlinkat(dir, name, 0);
	errno = reason;
	return -1;
}

int pp_target_list(struct pp_target *target, const char *from, struct op_error *error)
{
	size_t known = target->listed.entries.len;
	uint32_t id = op_pool_add(&target->listed, from, strlen(from));

	if (id > known) {
		op_print_name(stdout, from);
		putchar('\n');
	}
	return id ? 1 : op_fail_memory(error);
}

int pp_target_put(struct pp_target *target, int fd, const char *from, const char *to,
		  struct op_error *error)
{
	char path[PATH_MAX];
	struct stat status;

	if (!target->path)
		return pp_target_list(target, from, error);
	if (!op_path_below(path, "", to) || !*op_base_name(path))
		return 0;
	char *name = strrchr(path, '/');

	*name++ = '\0';
	op_auto_close int dir = pp_target_open_dir(target, path, error);

	if (dir >= 0 && !fstat(fd, &status) && !create_copy(fd, &status, dir, name)) {
		target->files++;
		target->bytes += (uint64_t)status.st_size;
		return 1;
	}
	int reason = dir < 0 ? error->code : errno;

	if (reason == ENOTDIR || reason == ELOOP || reason == ENAMETOOLONG)
		return 0;
	if (dir < 0)
		return -1;
	if (reason == EEXIST)
		return !fstat(fd, &status) &&
		       has_same_bytes(fd, (uint64_t)status.st_size, dir, name);
	return op_fail_errno(error, "cannot copy %s to %s%s/%s", from, target->path, path, name);
}

int pp_target_copy(struct pp_target *target, const char *from, const char *to,
		   struct op_error *error)
{
	op_auto_close int fd = op_open_regular(AT_FDCWD, from, 0, NULL);

	if (fd >= 0)
		return pp_target_put(target, fd, from, to, error);
	op_warn("warning: %s is left out: %s.", from,
		errno == EINVAL ? "it is not a regular file" : strerror(errno));
	return 1;
}

void pp_target_free(struct pp_target *target)
{
	op_pool_free(&target->listed);
}
