// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/files.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/image/identity.h"

/* ext4 hands a deleted file's inode number to the next new file, as on every rebuild. */
static bool same_generation(int fd, uint64_t generation)
{
	struct statfs system;
	long found = 0;

	if (!generation || fstatfs(fd, &system) || system.f_type != EXT4_SUPER_MAGIC ||
	    ioctl(fd, FS_IOC_GETVERSION, &found))
		return true;
	return (uint32_t)found == (uint32_t)generation;
}

/* Devices are not compared: on btrfs and overlayfs, stat() and the mapping name different ones. */
static int open_if_same(const char *path, const struct op_region *region, uint64_t wall_time,
			struct stat *status)
{
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, status);

	if (fd < 0 || status->st_ino != region->inode || !same_generation(fd, region->generation))
		return -1;
	if (op_nanoseconds(status->st_mtim) > wall_time &&
	    op_nanoseconds(status->st_ctim) > wall_time)
		return -1;
	return op_take_fd(&fd);
}

/* The first two ways reach deleted files, and the third those of another mount namespace. */
static int open_mapped(const struct op_region *region, uint32_t pid, uint64_t wall_time,
		       struct stat *status)
{
	char ways[4][PATH_MAX + 32];
	int fd = -1;

	snprintf(ways[0], sizeof(*ways), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
		 region->start, region->end);
	snprintf(ways[1], sizeof(*ways), "/proc/%" PRIu32 "/exe", pid);
	snprintf(ways[2], sizeof(*ways), "/proc/%" PRIu32 "/root%s", pid, region->path);
	op_copy_text(ways[3], sizeof(*ways), region->path);
	for (size_t i = 0; fd < 0 && i < OP_COUNT(ways); i++)
		fd = open_if_same(ways[i], region, wall_time, status);
	return fd;
}

static const char *identify(struct op_files *files, int fd, const struct stat *status)
{
	uint64_t version[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
			       op_nanoseconds(status->st_ctim) };
	uint32_t id = op_pool_add(&files->versions, version, sizeof(version));
	struct op_identity identity;

	if (!id)
		return NULL;
	if (id > files->identity_of_version.len) {
		op_identity_from_file(&identity, fd);
		if (op_vec_push(&files->identity_of_version,
				op_pool_string(&files->identities, identity.text)))
			return NULL;
	}
	return files->identity_of_version.at[id - 1];
}

int op_files_identify(struct op_files *files, struct op_region *region, uint32_t pid,
		      uint64_t wall_time)
{
	struct stat status;
	op_auto_close int fd = open_mapped(region, pid, wall_time, &status);
	const char *identity = fd < 0 ? "" : identify(files, fd, &status);

	region->identity = identity ? strdup(identity) : NULL;
	return region->identity ? 0 : -1;
}

void op_files_free(struct op_files *files)
{
	op_pool_free(&files->versions);
	op_pool_free(&files->identities);
	op_vec_free(&files->identity_of_version);
}
