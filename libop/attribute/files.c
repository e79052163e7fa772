// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/files.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/map.h"
#include "libop/base/proc.h"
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

/* A time that has yet to come is from before the clock was set back. */
static bool changed_since(const struct stat *status, uint64_t wall_time)
{
	uint64_t changed = op_nanoseconds(status->st_ctim);

	return op_nanoseconds(status->st_mtim) > wall_time && changed > wall_time &&
	       changed < op_clock(CLOCK_REALTIME) + OP_SECOND;
}

/* Devices are not compared: on btrfs and overlayfs, stat() and the mapping name different ones. */
bool op_file_is_mapped(int fd, const struct op_region *region, uint64_t wall_time)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return false;
	/* The kernel gives a build ID in place of the inode. */
	if (!region->inode)
		return region->build_id && op_file_has_identity(fd, region->build_id);
	return status.st_ino == region->inode && same_generation(fd, region->generation) &&
	       !changed_since(&status, wall_time);
}

enum way {
	BY_MAPPING, /* reaches deleted files, for root */
	BY_THEIR_PATH,
	BY_PROGRAM, /* reaches a deleted program */
	BY_OUR_PATH,
	WAYS
};

static int open_by(enum way way, const struct op_region *region, int proc)
{
	char link[64];

	if (way == BY_OUR_PATH || way == BY_THEIR_PATH)
		return op_proc_open_found(
			op_proc_find(way == BY_OUR_PATH ? -1 : proc, region->path));
	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
	return op_open_regular(proc, way == BY_PROGRAM ? "exe" : link, 0, NULL);
}

static int open_mapped(const struct op_region *region, uint32_t pid, uint64_t wall_time)
{
	op_auto_close int proc = op_proc_open(pid);

	for (enum way way = proc < 0 ? BY_OUR_PATH : 0; way < WAYS; way++) {
		op_auto_close int fd = open_by(way, region, proc);

		if (op_file_is_mapped(fd, region, wall_time))
			return op_take_fd(&fd);
	}
	return -1;
}

static uint64_t make_key(uint64_t inode, uint64_t generation, const char *build_id,
			 const char *path)
{
	return op_hash_text(inode ? inode ^ generation << 32 : op_hash_text(0, build_id ?: ""),
			    path);
}

static uint64_t key_of(const struct op_region *region)
{
	return make_key(region->inode, region->generation, region->build_id, region->path);
}

static struct op_held_file *find_held(const struct op_files *files, uint64_t key)
{
	op_vec_each(held, &files->held)
		if (held->key == key)
			return held;
	return NULL;
}

/* A new place, or else that of the file which was mapped longest ago. NULL without memory. */
static struct op_held_file *place_to_hold(struct op_files *files)
{
	struct op_held_file *oldest = files->held.at;

	if (files->held.len < OP_MAX_HELD_FILES)
		return op_vec_add(&files->held);
	op_vec_each(held, &files->held)
		if (held->time < oldest->time)
			oldest = held;
	op_close(&oldest->fd);
	return oldest;
}

static int hold(struct op_files *files, const struct op_region *region,
		const struct op_record *record)
{
	uint64_t key = key_of(region), time = record->time ?: op_now();
	struct op_held_file *held = find_held(files, key);

	if (held) {
		held->time = time;
		return 0;
	}
	op_auto_close int fd = open_mapped(region, record->pid, UINT64_MAX);

	if (fd < 0)
		return 0;
	held = place_to_hold(files);
	if (held)
		*held = (struct op_held_file){ key, time, op_take_fd(&fd) };
	return held ? 0 : -1;
}

int op_files_hold(struct op_files *files, const struct op_record *record)
{
	/* What was mapped before the recording is too much to hold, and most of it has a path. */
	if (!record->time && !op_ends_with(record->map.path, OP_DELETED))
		return 0;
	const struct op_map_record *map = &record->map;

	if (*map->path != '/' && !map->identity)
		return 0;
	/* Most mappings are of the same few libraries. */
	struct op_held_file *held =
		find_held(files, make_key(map->inode, map->generation, map->identity, map->path));

	if (held && record->time) {
		held->time = record->time;
		return 0;
	}
	struct op_region *region = op_region_create(map);

	if (!region)
		return -1;
	int result = region->kind == OP_IMAGE_FILE ? hold(files, region, record) : 0;

	op_region_release(region);
	return result;
}

void op_files_release(struct op_files *files, uint64_t time)
{
	size_t kept = 0;

	op_vec_each(held, &files->held) {
		if (held->time < time)
			op_close(&held->fd);
		else
			files->held.at[kept++] = *held;
	}
	files->held.len = kept;
}

int op_files_open(const struct op_files *files, const struct op_region *region, uint32_t pid,
		  uint64_t wall_time)
{
	if (files->origin)
		return files->origin->open(files->origin->context, region);
	const struct op_held_file *held = find_held(files, key_of(region));

	if (held && op_file_is_mapped(held->fd, region, wall_time))
		return fcntl(held->fd, F_DUPFD_CLOEXEC, 0);
	return open_mapped(region, pid, wall_time);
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
		if (files->keeper && op_starts_with(identity.text, OP_BUILD_ID_PREFIX) &&
		    op_keeper_has_namesake(files->keeper, identity.text, fd))
			op_identity_from_contents(&identity, fd);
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
	op_auto_close int fd = op_files_open(files, region, pid, wall_time);
	const struct op_origin *origin = files->origin;
	const char *given = origin ? origin->identity(origin->context, region) : region->build_id;
	const char *identity =
		fd < 0 || fstat(fd, &status) ? given ?: "" : identify(files, fd, &status);

	free(region->identity);
	region->edition = origin ? origin->edition : 0;
	region->identity = identity ? strdup(identity) : NULL;
	return region->identity ? 0 : -1;
}

void op_files_forget(struct op_files *files)
{
	op_pool_free(&files->versions);
	op_pool_free(&files->identities);
	op_vec_free(&files->identity_of_version);
}

void op_files_free(struct op_files *files)
{
	op_files_forget(files);
	op_files_release(files, UINT64_MAX);
	op_vec_free(&files->held);
}
