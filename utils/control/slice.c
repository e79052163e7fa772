// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/slice.h"

#include <string.h>

#include "daemon/pidfile.h"
#include "daemon/profiler.h"
#include "libop/base/file.h"
#include "libop/store/reader.h"

#define PATIENCE (4 * OP_DAEMON_SLICE)
#define CURRENT "samples/" OP_CURRENT_SESSION

/* How far one segment has been read. */
struct watch {
	char name[PATH_MAX];
	uint64_t offset;
	bool failed; /* it ends because the recorder had to stop */
};

static int fail_access(const struct op_site *site, struct op_error *error)
{
	if (errno != EACCES)
		return op_fail_errno(error, "cannot read %s/samples", site->path);
	return op_fail(error, EACCES,
		       "you cannot read the recording in %s. Run this as root, or have root share "
		       "the data by starting the daemon with --group=NAME.",
		       site->path);
}

static bool is_growing(int dir, const char *path)
{
	op_auto_close int fd = op_open_regular(dir, path, O_NOFOLLOW, NULL);

	return fd >= 0 && op_segment_is_growing(fd);
}

/* Names the segment that is growing, or else was written last; "" if there is none. */
static int find_newest(int dir, char newest[PATH_MAX])
{
	op_auto_list struct op_list names = { 0 };
	uint64_t latest = 0;

	*newest = '\0';
	if (op_list_dir(dir, CURRENT, &names))
		return errno == ENOENT ? 0 : -1;
	op_vec_each(name, &names) {
		char path[PATH_MAX];
		struct stat status;

		snprintf(path, sizeof(path), CURRENT "/%s", *name);
		if (!op_ends_with(path, OP_SEGMENT_SUFFIX))
			continue;
		if (is_growing(dir, path)) { /* the clock may have been set back */
			op_copy_text(newest, PATH_MAX, path);
			break;
		}
		if (!fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) &&
		    op_nanoseconds(status.st_mtim) >= latest) {
			latest = op_nanoseconds(status.st_mtim);
			op_copy_text(newest, PATH_MAX, path);
		}
	}
	return 0;
}

/* An op_segment_end, or 0 if the chunk at `offset` cannot be read. */
static uint64_t read_end(int fd, const struct op_chunk *chunk, uint64_t offset)
{
	op_auto_buf struct op_buf stored = { 0 }, payload = { 0 };
	uint8_t *bytes = op_buf_reserve(&stored, chunk->stored_size);
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	bool whole = bytes && zstd && !op_read_at(fd, bytes, chunk->stored_size, offset) &&
		     op_chunk_unpack(chunk, bytes, &payload, zstd);

	ZSTD_freeDCtx(zstd);
	return whole && payload.len ? payload.data[0] : 0;
}

/* 1 if the recording has finished or reaches `time`, 0 if not yet, and -1 with errno. */
static int has_reached(int dir, struct watch *watch, uint64_t time)
{
	uint8_t header[OP_CHUNK_HEADER_SIZE];
	char newest[PATH_MAX];
	struct op_chunk chunk;
	struct stat status;
	bool reached = false;

	if (find_newest(dir, newest))
		return -1;
	if (!*newest)
		return 1;
	if (strcmp(newest, watch->name) != 0) {
		op_copy_text(watch->name, sizeof(watch->name), newest);
		watch->offset = OP_SEGMENT_HEADER_SIZE;
		watch->failed = false;
	}
	op_auto_close int fd = op_open_regular(dir, newest, O_NOFOLLOW, &status);

	if (fd < 0)
		return errno == ENOENT ? 0 : -1;
	/* No chunk would say so if nothing that is sampled has run. */
	if (op_segment_horizon(fd) >= time)
		return 1;
	while (!op_read_at(fd, header, sizeof(header), watch->offset) &&
	       op_chunk_decode(header, &chunk)) {
		uint64_t end = watch->offset + sizeof(header) + chunk.stored_size;

		if (end > (uint64_t)status.st_size)
			break;
		watch->offset = end;
		if (chunk.type == OP_CHUNK_END) {
			uint64_t why = read_end(fd, &chunk, end - chunk.stored_size);

			watch->failed = why == OP_END_FAILED;
			return why == OP_END_FINISHED || (reached && !watch->failed);
		}
		reached |= chunk.type != OP_CHUNK_DEFINITIONS && chunk.last_time >= time;
	}
	return reached;
}

int op_await_slice(const struct op_site *site, struct op_error *error)
{
	uint64_t asked = op_clock(CLOCK_REALTIME), deadline = op_now() + PATIENCE;
	struct watch watch = { 0 };

	if (site->dir >= 0 && faccessat(site->dir, ".", X_OK, AT_EACCESS))
		return fail_access(site, error);
	if (site->dir < 0 || !op_pidfile_daemon(site->dir))
		return op_fail(error, ESRCH, "no daemon is running in %s.", site->path);
	/* The log has the rights of the segments, and exists before any of them. */
	if (faccessat(site->dir, "samples/" OP_DAEMON_LOG, R_OK, AT_EACCESS) && errno != ENOENT)
		return fail_access(site, error);
	for (int reached; (reached = has_reached(site->dir, &watch, asked)) <= 0;) {
		if (reached < 0)
			return fail_access(site, error);
		if (watch.failed)
			return op_fail(error, EIO,
				       "the daemon had to stop recording. Root can see why with "
				       "opcontrol --status.");
		if (op_now() > deadline)
			return op_fail(error, ETIMEDOUT,
				       "the daemon wrote nothing new within %u seconds. Root can "
				       "see why with opcontrol --status.",
				       (unsigned)(PATIENCE / OP_SECOND));
		op_sleep(100 * OP_MILLISECOND);
	}
	return 0;
}
