// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/import/staging.h"

#include <string.h>

#include "libop/base/file.h"

/* It lies beside samples/, so nothing takes it for a session. */
#define STAGING_NAME ".import.tmp"

static int open_subdir(int dir, const char *name)
{
	return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_files(int dir, const struct op_list *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		unlinkat(dir, names->at[i], 0);
}

static void remove_staged(const struct op_session_dir *dir)
{
	op_auto_close int fd = open_subdir(dir->fd, STAGING_NAME);
	op_auto_list struct op_list names = { 0 };

	if (fd >= 0 && !op_list_dir(fd, ".", &names))
		remove_files(fd, &names, names.len);
	unlinkat(dir->fd, STAGING_NAME, AT_REMOVEDIR);
}

static bool is_current(const struct import_staging *staging)
{
	return strcmp(staging->session, OP_CURRENT_SESSION) == 0;
}

static int check_name(struct import_staging *staging, struct op_error *error)
{
	if (is_current(staging) || !op_session_check_save(&staging->dir, staging->session, error) ||
	    error->code == ENOENT || (error->code == EEXIST && staging->append))
		return 0;
	if (error->code == EEXIST)
		op_error_append(error, ". Choose another name, or add to it with --append.");
	return -1;
}

int import_staging_open(struct import_staging *staging, const char *path, const char *session,
			bool append, struct op_error *error)
{
	struct op_session_dir *dir = &staging->dir;

	staging->session = session;
	staging->append = append;
	if (op_session_dir_open(dir, path, error) || op_session_dir_lock(dir, error) ||
	    check_name(staging, error))
		return -1;
	remove_staged(dir); /* of an import that was killed */
	if (!mkdirat(dir->fd, STAGING_NAME, 0755))
		staging->fd = open_subdir(dir->fd, STAGING_NAME);
	if (staging->fd < 0)
		return op_fail_errno(error, "cannot make %s/" STAGING_NAME, dir->path);
	return 0;
}

static int move_segments(const struct import_staging *staging)
{
	op_auto_close int session = open_subdir(staging->dir.samples, staging->session);
	op_auto_list struct op_list names = { 0 };

	if (session < 0 || op_list_dir(staging->fd, ".", &names))
		return -1;
	for (size_t i = 0; i < names.len; i++) {
		if (renameat(staging->fd, names.at[i], session, names.at[i])) {
			int saved = errno;

			remove_files(session, &names, i);
			errno = saved;
			return -1;
		}
	}
	return 0;
}

int import_staging_commit(struct import_staging *staging, struct op_error *error)
{
	struct op_session_dir *dir = &staging->dir;
	struct stat status;

	if (!staging->append && is_current(staging) && op_session_rotate(dir, error))
		return -1;
	bool exists = !fstatat(dir->samples, staging->session, &status, AT_SYMLINK_NOFOLLOW);

	if (exists ? move_segments(staging)
		   : renameat(dir->fd, STAGING_NAME, dir->samples, staging->session))
		return op_fail_errno(error, "cannot import into %s/samples/%s", dir->path,
				     staging->session);
	return 0;
}

void import_staging_close(struct import_staging *staging)
{
	if (staging->fd >= 0)
		remove_staged(&staging->dir);
	op_close(&staging->fd);
	op_session_dir_close(&staging->dir);
}
