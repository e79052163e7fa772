// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/datafile.h"

#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>

#include "libop/base/file.h"
#include "libop/base/random.h"
#include "libop/ftrace/head.h"

#define COPY_STEP ((size_t)1 << 30)

/* A file beside the trace. It has no name yet, where the file system allows that. */
struct scratch {
	int fd;
	bool named;
	char path[PATH_MAX];
};

static void scratch_free(struct scratch *scratch)
{
	if (scratch->named)
		unlink(scratch->path);
	op_close(&scratch->fd);
}

static int scratch_open(struct scratch *scratch, const char *beside)
{
	int length = (int)(op_base_name(beside) - beside);
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s.", length, beside);
	snprintf(scratch->path, sizeof(scratch->path), "%.*s.optrace-%08x", length, beside,
		 (unsigned)op_random_seed());
	scratch->fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	if (scratch->fd >= 0)
		return 0;
	scratch->fd = open(scratch->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	scratch->named = scratch->fd >= 0;
	return scratch->named ? 0 : -1;
}

static int open_nameless(const char *beside)
{
	OP_GUARD(scratch_free) struct scratch scratch = { .fd = -1 };

	return scratch_open(&scratch, beside) ? -1 : op_take_fd(&scratch.fd);
}

static int scratch_rename(struct scratch *scratch, const char *path)
{
	char link[40];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", scratch->fd);
	if (!scratch->named && linkat(AT_FDCWD, link, AT_FDCWD, scratch->path, AT_SYMLINK_FOLLOW))
		return -1;
	scratch->named = true;
	/* Network file systems report a failed write only now. */
	if (close(op_take_fd(&scratch->fd)) || rename(scratch->path, path))
		return -1;
	scratch->named = false;
	return 0;
}

int op_trace_datafile_open(struct op_trace_datafile *file, const char *path, unsigned cpus,
			   struct op_error *error)
{
	struct stat status;

	file->path = path;
	if (lstat(path, &status) ? errno != ENOENT : !S_ISREG(status.st_mode))
		return op_fail(error, EINVAL, "cannot write %s: it is no name for a regular file",
			       path);
	while (file->parts.len < cpus) {
		op_auto_close int part = open_nameless(path);

		if (part < 0)
			return op_fail_errno(error, "cannot write %s", path);
		if (op_vec_push(&file->parts, part))
			return op_fail_memory(error);
		op_take_fd(&part);
	}
	return 0;
}

int op_trace_datafile_describe(struct op_trace_datafile *file,
			       const struct op_ftrace_session *session, const struct op_map *names,
			       struct op_error *error)
{
	op_auto_free uint64_t *sizes = calloc(file->parts.len, sizeof(*sizes));
	struct stat status;

	if (!sizes)
		return op_fail_memory(error);
	for (size_t cpu = 0; cpu < file->parts.len; cpu++) {
		if (fstat(file->parts.at[cpu], &status))
			return op_fail_errno(error, "cannot write %s", file->path);
		sizes[cpu] = (uint64_t)status.st_size;
		file->size += sizes[cpu];
	}
	if (op_trace_head_begin(&file->head, session, names, error) ||
	    op_trace_head_end(&file->head, session, sizes, error))
		return -1;
	file->size += file->head.len;
	return 0;
}

/* The first way shares blocks where the file system can. */
static int append_part(int to, int part)
{
	ssize_t copied;

	if (lseek(part, 0, SEEK_SET))
		return -1;
	do {
		copied = copy_file_range(part, NULL, to, NULL, COPY_STEP, 0);
		if (copied < 0)
			copied = sendfile(to, part, NULL, COPY_STEP);
	} while (copied > 0);
	return (int)copied;
}

/* Under sudo, the trace is for the user who asked for it. */
static void hand_over(int fd)
{
	uint64_t user, group;

	if (geteuid() == 0 && op_parse_number(getenv("SUDO_UID") ?: "", INT_MAX, &user) &&
	    op_parse_number(getenv("SUDO_GID") ?: "", INT_MAX, &group) &&
	    fchown(fd, (uid_t)user, (gid_t)group))
		op_warn("optrace: only root can read the trace: %s", strerror(errno));
}

static int assemble(struct op_trace_datafile *file, int whole)
{
	if (op_write_all(whole, file->head.data, file->head.len))
		return -1;
	op_vec_each(part, &file->parts) {
		if (append_part(whole, *part))
			return -1;
		op_close(part);
	}
	return 0;
}

int op_trace_datafile_commit(struct op_trace_datafile *file, struct op_error *error)
{
	OP_GUARD(scratch_free) struct scratch whole = { .fd = -1 };

	if (scratch_open(&whole, file->path) || assemble(file, whole.fd))
		return op_fail_errno(error, "cannot write %s", file->path);
	hand_over(whole.fd);
	if (scratch_rename(&whole, file->path))
		return op_fail_errno(error, "cannot write %s", file->path);
	return 0;
}

int op_trace_datafile_join(struct op_trace_datafile *file, struct op_error *error)
{
	op_auto_close int whole = open_nameless(file->path);

	if (whole < 0 || assemble(file, whole))
		return op_fail_errno(error, "cannot write %s", file->path);
	return op_take_fd(&whole);
}

void op_trace_datafile_free(struct op_trace_datafile *file)
{
	op_vec_each(part, &file->parts)
		op_close(part);
	op_vec_free(&file->parts);
	op_buf_free(&file->head);
}
