// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/session.h"

#include <fnmatch.h>
#include <grp.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "libop/base/file.h"
#include "libop/store/chunk.h"
#include "libop/store/expired.h"
#include "libop/store/rollup.h"

#define PREVIOUS_SESSION "previous"
#define LOCK_NAME "recorder.lock"

int op_access_restrict(struct op_access *access, const char *group, struct op_error *error)
{
	*access = (struct op_access){ .restricted = true, .shared = group && *group };
	if (!access->shared)
		return 0;
	const struct group *entry = getgrnam(group);
	uint64_t number = entry ? entry->gr_gid : 0;

	if (!entry && !op_parse_number(group, INT32_MAX, &number))
		return op_fail(error, EINVAL,
			       "there is no group \"%s\"; `getent group` lists the groups", group);
	access->group = (gid_t)number;
	return 0;
}

/* `rights` are the owner's and the group's; the group's apply only to shared data. */
static int restrict_rights(const struct op_access *access, int fd, mode_t rights)
{
	if (!access->restricted)
		return 0;
	if (access->shared && fchown(fd, (uid_t)-1, access->group))
		return -1;
	return fchmod(fd, access->shared ? rights : rights & S_IRWXU);
}

int op_access_create(const struct op_access *access, int dir, const char *name, int flags)
{
	flags |= O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	op_auto_close int fd =
		openat(dir, name, flags & ~O_TRUNC, access->restricted ? 0600 : 0666);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	/* Another user may have planted a FIFO or a hard link under this name. */
	if (!S_ISREG(status.st_mode) || status.st_nlink != 1) {
		errno = EPERM;
		return -1;
	}
	if (flags & O_TRUNC && ftruncate(fd, 0))
		return -1;
	return restrict_rights(access, fd, 0640) ? -1 : op_take_fd(&fd);
}

static int open_subdir(int dir, const char *name)
{
	return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int make_subdir(int dir, const char *name, mode_t mode)
{
	return mkdirat(dir, name, mode) && errno != EEXIST ? -1 : open_subdir(dir, name);
}

int op_session_dir_open(struct op_session_dir *dir, const char *path, struct op_error *error)
{
	*dir = (struct op_session_dir)OP_SESSION_DIR_INIT;
	if (!op_make_dirs(path, 0755) && realpath(path, dir->path))
		dir->fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir->fd >= 0)
		dir->samples = make_subdir(dir->fd, "samples", 0755);
	if (dir->samples >= 0 && faccessat(dir->samples, ".", W_OK, AT_EACCESS) == 0)
		return 0;
	op_error_set_errno(error, "cannot record into %s/samples", path);
	op_error_append(error, ". It must be a directory that you can write to, not a link; "
			       "name another place with --session-dir.");
	op_session_dir_close(dir);
	return -1;
}

/* The lock is a private file, since anyone who can open a thing can hold a lock on it. */
int op_session_dir_lock(struct op_session_dir *dir, struct op_error *error)
{
	const struct op_access owner = { .restricted = true };

	for (struct stat status; dir->lock < 0;) {
		op_auto_close int fd = op_access_create(&owner, dir->fd, LOCK_NAME, 0);

		if (fd < 0) {
			op_error_set_errno(error, "cannot take %s/" LOCK_NAME, dir->path);
			op_error_append(error, ". Remove it if nobody is recording there, or name "
					       "another directory with --session-dir.");
			return -1;
		}
		/* A file system without locks is no reason to refuse. */
		if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
			return op_fail(
				error, EBUSY,
				"another operf or oprofiled is recording into %s. Stop it, or "
				"name another directory with --session-dir.",
				dir->path);
		if (fstat(fd, &status) || status.st_nlink) /* else its holder has just removed it */
			dir->lock = op_take_fd(&fd);
	}
	return 0;
}

void op_session_dir_close(struct op_session_dir *dir)
{
	if (dir->lock >= 0)
		unlinkat(dir->fd, LOCK_NAME, 0);
	op_close(&dir->lock);
	op_close(&dir->samples);
	op_close(&dir->fd);
}

bool op_session_has_oprofile_data(int dir, const char *path)
{
	op_auto_close int session = openat(dir, path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return session >= 0 && (faccessat(session, "{root}", F_OK, 0) == 0 ||
				faccessat(session, "{kern}", F_OK, 0) == 0);
}

int op_session_open_current(struct op_session_dir *dir, const struct op_access *access,
			    struct op_error *error)
{
	op_auto_close int fd = make_subdir(dir->samples, OP_CURRENT_SESSION, 0755);

	/* The segments carry the restriction; the group must only be able to reach them. */
	struct stat status;

	if (fd < 0 || fstat(fd, &status) ||
	    (access->shared && !(status.st_mode & S_IXOTH) && restrict_rights(access, fd, 0750)))
		return op_fail_errno(error, "cannot record into %s/samples/" OP_CURRENT_SESSION,
				     dir->path);
	return op_take_fd(&fd);
}

static bool is_empty(const struct op_session_dir *dir, const char *name)
{
	op_auto_close int session = open_subdir(dir->samples, name);
	op_auto_list struct op_list names = { 0 };

	if (session < 0)
		return errno == ENOENT;
	return !op_list_dir(session, ".", &names) && !names.len;
}

static bool exists(const struct op_session_dir *dir, const char *name, struct stat *status)
{
	return fstatat(dir->samples, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static int rename_session(struct op_session_dir *dir, const char *from, const char *to,
			  struct op_error *error)
{
	if (renameat(dir->samples, from, dir->samples, to))
		return op_fail_errno(error, "cannot rename %s/samples/%s to %s", dir->path, from,
				     to);
	return 0;
}

int op_session_rotate(struct op_session_dir *dir, struct op_error *error)
{
	struct stat status;

	if (is_empty(dir, OP_CURRENT_SESSION))
		return 0;
	if (exists(dir, PREVIOUS_SESSION, &status)) {
		struct tm local = { 0 };
		char name[96];

		localtime_r(&status.st_mtime,
			    &local); /* fails for an absurd time; any name will do */
		size_t used = strftime(name, sizeof(name), "run-%Y%m%d-%H%M%S", &local);

		for (unsigned n = 2; exists(dir, name, &status); n++)
			snprintf(name + used, sizeof(name) - used, ".%u", n);
		if (rename_session(dir, PREVIOUS_SESSION, name, error))
			return -1;
	}
	return rename_session(dir, OP_CURRENT_SESSION, PREVIOUS_SESSION, error);
}

bool op_session_is_put_aside(const char *name)
{
	return strcmp(name, PREVIOUS_SESSION) == 0 ||
	       fnmatch("run-[0-9]*[0-9]-[0-9]?????*", name, 0) == 0;
}

int op_session_list(int dir, const char *path, struct op_list *names)
{
	size_t kept = 0;

	/* On some file systems, a listing can miss a name that is renamed over meanwhile. */
	for (int listing = 0; listing < 2; listing++)
		if (op_list_dir(dir, path, names))
			return -1;
	op_vec_each(name, names) {
		if (op_ends_with(*name, OP_SEGMENT_SUFFIX))
			names->at[kept++] = *name;
		else
			free(*name);
	}
	names->len = kept;
	return 0;
}

void op_session_tidy(int session)
{
	op_auto_list struct op_list names = { 0 };

	op_list_dir(session, ".", &names);
	op_vec_each(name, &names)
		if (!fnmatch(OP_ROLLUP_PREFIX "[0-9]*.tmp", *name, 0) ||
		    !fnmatch(OP_EXPIRED_NAME ".[0-9]*.tmp", *name, 0))
			unlinkat(session, *name, 0);
}

int op_session_reset(struct op_session_dir *dir, struct op_error *error)
{
	op_auto_close int current = open_subdir(dir->samples, OP_CURRENT_SESSION);
	op_auto_list struct op_list names = { 0 };

	if (current < 0 && errno == ENOENT)
		return 0;
	if (current < 0 || op_list_dir(current, ".", &names))
		return op_fail_errno(error, "cannot read %s/samples/" OP_CURRENT_SESSION,
				     dir->path);
	op_vec_each(name, &names) {
		if (op_ends_with(*name, OP_SEGMENT_SUFFIX) && unlinkat(current, *name, 0))
			return op_fail_errno(error,
					     "cannot delete %s/samples/" OP_CURRENT_SESSION "/%s",
					     dir->path, *name);
	}
	op_session_tidy(current);
	unlinkat(current, OP_EXPIRED_NAME, 0);
	if (op_session_has_oprofile_data(current, "."))
		op_warn("note: OProfile's own sample files in %s/samples/" OP_CURRENT_SESSION
			" were left as they are.",
			dir->path);
	return 0;
}

int op_session_check_save(struct op_session_dir *dir, const char *name, struct op_error *error)
{
	struct stat status;

	/* A profile specification would take the others for a path or a list. */
	if (!*name || *name == '.' || strpbrk(name, "/,") || strlen(name) > NAME_MAX)
		return op_fail(
			error, EINVAL,
			"\"%s\" cannot name a session: use up to %d characters, with no slash, "
			"comma or leading dot",
			name, NAME_MAX);
	if (exists(dir, name, &status))
		return op_fail(error, EEXIST, "session %s/samples/%s already exists", dir->path,
			       name);
	if (is_empty(dir, OP_CURRENT_SESSION))
		return op_fail(error, ENOENT,
			       "%s/samples/" OP_CURRENT_SESSION " doesn't exist: nothing to save",
			       dir->path);
	return 0;
}

int op_session_save(struct op_session_dir *dir, const char *name, struct op_error *error)
{
	if (op_session_check_save(dir, name, error))
		return -1;
	op_auto_close int current = open_subdir(dir->samples, OP_CURRENT_SESSION);

	op_session_tidy(current);
	return rename_session(dir, OP_CURRENT_SESSION, name, error);
}
