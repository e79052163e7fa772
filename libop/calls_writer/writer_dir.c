// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes room for a new trace, without harm to anything else. */
#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/calls_writer/writer.h"

/* Sets *exists, and fails unless the file is absent or a trace that no one is writing. */
static int check_replaceable(const char *path, bool *exists, struct op_error *error)
{
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status);
	struct flock lock = { .l_type = F_RDLCK };
	uint8_t header[OP_SEGMENT_HEADER_SIZE];

	*exists = fd >= 0;
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	if (fd < 0 && errno == EACCES)
		return op_fail_errno(error, "cannot replace %s", path);
	if (fd < 0 || (status.st_size && (op_read_at(fd, header, sizeof(header), 0) ||
					  !op_file_header_decode(header, OP_CALLS_MAGIC))))
		return op_fail(error, EEXIST,
			       "%s is in the way, and is no trace; name another directory with -d",
			       path);
	if (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
		return op_fail(error, EBUSY,
			       "another opcalls is writing %s; name another directory with -d",
			       path);
	return 0;
}

static int move(const char *from, char *to)
{
	char *slash = strrchr(to, '/');

	*slash = '\0';
	int result = op_make_dirs(to, 0777);

	*slash = '/';
	return result ?: rename(from, to);
}

int op_calls_create(const char *dir, mode_t mode, struct op_error *error)
{
	char base[PATH_MAX - 32], path[PATH_MAX], old[PATH_MAX];
	bool exists, has_old;

	if (op_make_dirs(dir, 0777))
		return op_fail_errno(error, "cannot make the directory %s", dir);
	if (!op_copy_text(base, sizeof(base), dir))
		return op_fail(error, ENAMETOOLONG, "the name of the directory is too long");
	for (size_t end = strlen(base); end > 1 && base[end - 1] == '/'; end--)
		base[end - 1] = '\0';
	/* "." has no name to which a suffix could be added. */
	const char *suffix = op_ends_with(base, ".") ? "/" OP_CALLS_FILE ".old" : ".old";

	snprintf(path, sizeof(path), "%s/" OP_CALLS_FILE, base);
	snprintf(old, sizeof(old), "%s%s/" OP_CALLS_FILE, base, suffix);
	if (check_replaceable(path, &exists, error) ||
	    (exists && check_replaceable(old, &has_old, error)))
		return -1;
	if (exists && move(path, old))
		return op_fail_errno(error, "cannot move the former trace to %s", old);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return op_fail_errno(error, "cannot create %s", path);
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	return fd;
}
