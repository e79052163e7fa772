// SPDX-License-Identifier: GPL-2.0-or-later
#include "libopagent/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/util.h"

/* The recorders take any "jit-*.dump". perf inject, which would miss the code, wants only a PID. */
#define PREFIX "jit-"
#define SUFFIX ".opagent.dump"

/* By then a recorder has the file open, and no longer needs its name. */
#define DISCOVERY_TIME (2 * OP_SECOND)

enum {
	ABANDONED_SECONDS = 60
};

/* Its owner holds a lock on it. Process IDs would not tell, as containers may share a directory. */
static void delete_if_abandoned(int dir, const char *name)
{
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
	    status.st_uid != geteuid() || status.st_mtime > time(NULL) - ABANDONED_SECONDS)
		return;
	op_auto_close int fd = openat(dir, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(dir, name, 0);
}

static void sweep(const char *directory)
{
	op_auto_closedir DIR *dir = opendir(directory);

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (!fnmatch(PREFIX "[0-9]*-??????" SUFFIX, entry->d_name, 0))
			delete_if_abandoned(dirfd(dir), entry->d_name);
}

/* A program that has closed its standard streams may still print to them. */
static int avoid_standard_streams(int fd)
{
	op_auto_close int low = fd;

	return fd > STDERR_FILENO ? op_take_fd(&low)
				  : fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int announce(struct agent_file *file)
{
	void *mapping = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file->fd, 0);

	if (mapping == MAP_FAILED)
		return -1;
	/* In a child, it would lend the parent's later names to other code. */
	madvise(mapping, 1, MADV_DONTFORK);
	file->mapping = mapping;
	file->made = op_now();
	return 0;
}

static int fill(struct agent_file *file, const void *header, size_t size)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status))
		return -1;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->size = 0;
	flock(file->fd, LOCK_EX | LOCK_NB); /* where there are no locks, nothing is swept either */
	return agent_file_append(file, header, size) ?: announce(file);
}

static int create_in(struct agent_file *file, const char *directory, const void *header,
		     size_t size)
{
	op_auto_free char *real = realpath(directory, NULL);

	if (!real)
		return -1;
	if (snprintf(file->path, sizeof(file->path), "%s/" PREFIX "%d-XXXXXX" SUFFIX, real,
		     getpid()) >= (int)sizeof(file->path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	sweep(real);
	int fd = mkostemps(file->path, strlen(SUFFIX), O_CLOEXEC);

	if (fd < 0)
		return -1;
	file->fd = avoid_standard_streams(fd);
	if (!fill(file, header, size))
		return 0;
	int cause = errno;

	unlink(file->path);
	op_close(&file->fd);
	errno = cause;
	return -1;
}

int agent_file_create(struct agent_file *file, const void *header, size_t size)
{
	const char *directories[] = { secure_getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm",
				      secure_getenv("HOME") };
	int cause = 0;

	for (size_t i = 0; i < OP_COUNT(directories); i++) {
		if (!directories[i] || !*directories[i])
			continue;
		if (!create_in(file, directories[i], header, size)) {
			file->owner = getpid();
			return 0;
		}
		cause = cause ?: errno;
	}
	errno = cause;
	return -1;
}

static bool has_descriptor(const struct agent_file *file)
{
	struct stat status;

	return file->owner && !fstat(file->fd, &status) && status.st_dev == file->device &&
	       status.st_ino == file->inode;
}

bool agent_file_is_usable(const struct agent_file *file)
{
	return file->owner == getpid() && has_descriptor(file);
}

int agent_file_append(struct agent_file *file, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(file->fd, (const char *)bytes + done, size - done,
					 file->size + (off_t)done);

		if (written > 0) {
			done += (size_t)written;
		} else if (!written || errno != EINTR) {
			int cause = written ? errno : ENOSPC;

			errno = ftruncate(file->fd, file->size) ? errno : cause;
			return -1;
		}
	}
	file->size += (off_t)size;
	return 0;
}

void agent_file_retire(const struct agent_file *file)
{
	if (file->owner == getpid() && op_now() - file->made >= DISCOVERY_TIME)
		unlink(file->path);
}

void agent_file_close(struct agent_file *file)
{
	int saved = errno;

	if (has_descriptor(file))
		close(file->fd);
	if (file->owner == getpid() && file->mapping)
		munmap(file->mapping, 1);
	file->owner = 0;
	errno = saved;
}
