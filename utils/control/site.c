// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/site.h"

#include <pwd.h>
#include <string.h>
#include <sys/file.h>

#include "daemon/litter.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/session.h"

#define ACTIVE "daemonrc"
#define PENDING "daemonrc_new"
#define OVERRULED "daemonrc_old"
#define LOCK_FILE "opcontrol.lock"

enum {
	TURN_SECONDS = 150 /* longer than a command waits for the daemon */
};

static bool is_system_dir(const char *path)
{
	char real[PATH_MAX];

	return strcmp(path, OP_SYSTEM_SESSION_DIR) == 0 ||
	       (realpath(OP_SYSTEM_SESSION_DIR, real) && strcmp(path, real) == 0);
}

/* Leaves *fd at -1 for a directory that does not exist. */
static int open_dir(int *fd, const char *path, struct op_error *error)
{
	if (*fd < 0)
		*fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0 && errno != ENOENT)
		return op_fail_errno(error, "cannot use the directory %s", path);
	return 0;
}

static int open_dirs(struct op_site *site, struct op_error *error)
{
	if (open_dir(&site->dir, site->path, error))
		return -1;
	/* Other users need no settings, and are normally kept out of root's home. */
	return open_dir(&site->settings_dir, site->settings_path, error) && geteuid() == 0 ? -1 : 0;
}

static int open_path(struct op_site *site, const char *path, struct op_error *error)
{
	*site = (struct op_site){ .dir = -1, .settings_dir = -1, .lock = -1 };
	op_copy_text(site->path, sizeof(site->path), path);
	op_copy_text(site->settings_path, sizeof(site->settings_path), path);
	if (is_system_dir(path)) {
		/* Not $HOME, which sudo may leave at the caller's. */
		const struct passwd *root = getpwuid(0);

		snprintf(site->settings_path, sizeof(site->settings_path), "%s/.oprofile",
			 root ? root->pw_dir : "/root");
	}
	return open_dirs(site, error);
}

static bool has_file(const struct op_site *site, const char *name)
{
	struct stat status;

	return site->settings_dir >= 0 &&
	       fstatat(site->settings_dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A file that does not exist is empty. */
struct contents {
	struct op_daemonrc_file file;
	char path[PATH_MAX + sizeof(PENDING)];
	struct op_buf bytes;
	mode_t mode;
};

static void contents_free(struct contents *contents)
{
	op_buf_free(&contents->bytes);
}

static int read_contents(const struct op_site *site, const char *name, struct contents *contents,
			 struct op_error *error)
{
	const char *path = contents->path;
	struct stat status;

	*contents = (struct contents){ { path, "", 0 }, .mode = 0644 };
	snprintf(contents->path, sizeof(contents->path), "%s/%s", site->settings_path, name);
	if (!has_file(site, name))
		return 0;
	op_auto_close int fd = op_open_regular(site->settings_dir, name, O_NOFOLLOW, &status);

	if (fd < 0 && errno == EINVAL)
		return op_fail(error, EINVAL,
			       "%s is a link or a special file. Replace it with a plain file, or "
			       "delete it to restore the defaults.",
			       path);
	if (fd < 0)
		return op_fail_errno(error, "cannot read %s", path);
	if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
		return op_fail(
			error, EPERM,
			"%s is not trusted, because a user other than root can change it. "
			"Check what it holds and run `chown root` and `chmod go-w` on it, or "
			"delete it.",
			path);
	if (!op_read_rest(fd, OP_DAEMONRC_LIMIT, &contents->bytes)) {
		contents->file.bytes = op_buf_text(&contents->bytes);
		contents->file.size = contents->bytes.len;
		contents->mode = status.st_mode & 0777;
		return contents->bytes.failed ? op_fail_memory(error) : 0;
	}
	if (errno != EFBIG)
		return op_fail_errno(error, "cannot read %s", path);
	return op_fail(error, EFBIG,
		       "%s is larger than %d KiB, so it is no settings file. Delete it to restore "
		       "the defaults.",
		       path, OP_DAEMONRC_LIMIT / 1024);
}

static int read_file(const struct op_site *site, const char *name, struct op_daemonrc *rc,
		     bool warns, struct op_error *error)
{
	OP_GUARD(contents_free) struct contents contents;

	return read_contents(site, name, &contents, error)
		       ? -1
		       : op_daemonrc_parse(rc, &contents.file, warns, error);
}

/* Writes the settings into the text of the file `model`, and stores that as `name`. */
static int write_file(const struct op_site *site, const char *name, const char *model,
		      const struct op_daemonrc *rc, struct op_error *error)
{
	OP_GUARD(contents_free) struct contents old;
	op_auto_buf struct op_buf text = { 0 };

	if (read_contents(site, model, &old, error) ||
	    op_daemonrc_update(rc, &old.file, &text, error))
		return -1;
	op_litter_clear_drafts(site->settings_dir, name);
	if (op_replace_file(site->settings_dir, name, text.data, text.len, old.mode))
		return op_fail_errno(error, "cannot write %s/%s", site->settings_path, name);
	return 0;
}

/* The pending file takes the active one's place, and lacks what was written there after it. */
static int keep_overruled(const struct op_site *site, struct op_error *error)
{
	OP_GUARD(contents_free) struct contents edited = { 0 };
	int dir = site->settings_dir;
	struct stat active, pending;

	if (fstatat(dir, PENDING, &pending, AT_SYMLINK_NOFOLLOW) ||
	    fstatat(dir, ACTIVE, &active, AT_SYMLINK_NOFOLLOW) ||
	    op_nanoseconds(active.st_mtim) <= op_nanoseconds(pending.st_mtim))
		return 0;
	if (read_contents(site, ACTIVE, &edited, error))
		return -1;
	if (op_replace_file(dir, OVERRULED, edited.file.bytes, edited.file.size, edited.mode))
		return op_fail_errno(error, "cannot write %s/" OVERRULED, site->settings_path);
	op_warn("warning: %s was edited after " PENDING " was written, which replaces it. The "
		"edited text is kept as " OVERRULED "; copy from there what you still want.",
		edited.path);
	return 0;
}

int op_site_open(struct op_site *site, const char *path, struct op_error *error)
{
	struct op_daemonrc rc;
	struct stat status;

	if (open_path(site, *path ? path : OP_SYSTEM_SESSION_DIR, error))
		return -1;
	if (*path)
		return 0;
	if (read_file(site, ACTIVE, &rc, false, error))
		return geteuid() == 0 ? -1 : 0;
	if (!*rc.session_dir || is_system_dir(rc.session_dir))
		return 0;
	if (stat(rc.session_dir, &status) ? errno == ENOENT || errno == ENOTDIR
					  : !S_ISDIR(status.st_mode)) {
		op_warn("note: the remembered session directory %s has gone; using %s. "
			"`opcontrol --session-dir=DIR` remembers another.",
			rc.session_dir, site->path);
		return 0;
	}
	op_site_close(site);
	return open_path(site, rc.session_dir, error);
}

/* A file system without locks is no reason to refuse. */
static int await_turn(int lock, struct op_error *error)
{
	uint64_t deadline = op_now() + TURN_SECONDS * OP_SECOND;

	while (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		if (op_now() > deadline)
			return op_fail(error, ETIMEDOUT,
				       "other opcontrol commands have been at work for %d seconds. "
				       "They may be waiting for the disk; --status needs no turn.",
				       TURN_SECONDS);
		op_sleep(10 * OP_MILLISECOND);
	}
	return 0;
}

int op_site_lock(struct op_site *site, struct op_error *error)
{
	struct stat status;

	if (site->lock >= 0 || site->settings_dir < 0)
		return 0;
	/* Anyone who can open a file can lock it, so this one is for root alone. */
	op_auto_close int fd =
		openat(site->settings_dir, LOCK_FILE,
		       O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	if (fd < 0 && errno == EROFS)
		return 0; /* nothing can be changed, but the daemon must still be told to end */
	if (fd < 0 || fstat(fd, &status))
		return op_fail_errno(error, "cannot open %s/" LOCK_FILE, site->settings_path);
	if (!S_ISREG(status.st_mode) || status.st_uid != 0 || status.st_mode & 0077)
		return op_fail(error, EPERM,
			       "%s/" LOCK_FILE " must be a plain file for root alone. Delete it.",
			       site->settings_path);
	if (await_turn(fd, error))
		return -1;
	site->lock = op_take_fd(&fd);
	return open_dirs(site, error); /* the command before may have made one */
}

static int create_settings_dir(struct op_site *site, struct op_error *error)
{
	if (op_make_dirs(site->settings_path, 0755))
		return op_fail_errno(error, "cannot create %s", site->settings_path);
	return open_dirs(site, error) ? -1 : op_site_lock(site, error);
}

int op_site_create(struct op_site *site, struct op_error *error)
{
	struct op_session_dir dir;

	if (op_session_dir_open(&dir, site->path, error))
		return -1;
	op_session_dir_close(&dir);
	return create_settings_dir(site, error);
}

void op_site_close(struct op_site *site)
{
	op_close(&site->lock);
	op_close(&site->settings_dir);
	op_close(&site->dir);
}

bool op_site_has_pending(const struct op_site *site)
{
	return has_file(site, PENDING);
}

int op_site_load(const struct op_site *site, struct op_daemonrc *rc, bool warns,
		 struct op_error *error)
{
	return read_file(site, op_site_has_pending(site) ? PENDING : ACTIVE, rc, warns, error);
}

static bool in_force(const struct op_site *site, const struct op_daemonrc *rc)
{
	op_auto_buf struct op_buf before = { 0 };
	op_auto_buf struct op_buf after = { 0 };
	struct op_daemonrc active;
	struct op_error error;

	if (!has_file(site, ACTIVE) || read_file(site, ACTIVE, &active, false, &error))
		return false;
	op_daemonrc_format(&active, &before);
	op_daemonrc_format(rc, &after);
	return !before.failed && strcmp(op_buf_text(&before), op_buf_text(&after)) == 0;
}

int op_site_store(const struct op_site *site, const struct op_daemonrc *rc, bool running,
		  struct op_error *error)
{
	bool same = in_force(site, rc);

	if (!op_site_has_pending(site))
		return same ? 0 : write_file(site, running ? PENDING : ACTIVE, ACTIVE, rc, error);
	if (keep_overruled(site, error) || write_file(site, PENDING, PENDING, rc, error))
		return -1;
	return same || !running ? op_site_promote(site, error) : 0;
}

int op_site_promote(const struct op_site *site, struct op_error *error)
{
	if (keep_overruled(site, error))
		return -1;
	if (op_site_has_pending(site) &&
	    renameat(site->settings_dir, PENDING, site->settings_dir, ACTIVE))
		return op_fail_errno(error, "cannot rename %s/" PENDING, site->settings_path);
	return 0;
}

static int remember_in(const struct op_site *site, const char *name, const char *path,
		       struct op_error *error)
{
	struct op_daemonrc rc;

	if (read_file(site, name, &rc, false, error))
		return -1;
	op_copy_text(rc.session_dir, sizeof(rc.session_dir), is_system_dir(path) ? "" : path);
	return write_file(site, name, name, &rc, error);
}

int op_site_remember(const char *path, struct op_error *error)
{
	OP_GUARD(op_site_close) struct op_site home;

	if (open_path(&home, OP_SYSTEM_SESSION_DIR, error) || create_settings_dir(&home, error))
		return -1;
	if (keep_overruled(&home, error) || remember_in(&home, ACTIVE, path, error))
		return -1;
	return op_site_has_pending(&home) ? remember_in(&home, PENDING, path, error) : 0;
}
