// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/serve/live.h"

#include <string.h>

#include "libop/base/file.h"
#include "libop/store/chunk.h"
#include "pp/model/sessions.h"

/* Adds the paths of a session's segments, oldest first. */
static int list_segments(const char *session, struct op_list *paths, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	char path[PATH_MAX];

	if (op_list_dir(AT_FDCWD, session, &names))
		return op_fail_errno(error, "cannot read %s", session);
	op_vec_each(name, &names)
		if (op_ends_with(*name, OP_SEGMENT_SUFFIX) &&
		    snprintf(path, sizeof(path), "%s/%s", session, *name) < PATH_MAX &&
		    op_list_add(paths, path))
			return op_fail_memory(error);
	return 0;
}

static int choose_sessions(const struct pp_request *request, struct op_list *sessions,
			   struct op_error *error)
{
	op_warn_mute(true);
	int result = pp_sessions_choose(request->session_dir, &request->spec, sessions, error);

	op_warn_mute(false);
	return result;
}

/* Returns 1 if the segment is growing, and otherwise 0 or -1. */
static int try_segment(struct pp_mark *mark, const char *path, struct op_error *error)
{
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, NULL);

	if (fd < 0 && errno != ENOENT && errno != EINVAL)
		return op_fail_errno(error, "cannot read %s", path);
	if (fd < 0 || !op_segment_is_growing(fd))
		return 0;
	uint64_t time = op_segment_horizon(fd);

	if (!time)
		return op_fail(error, ENOTSUP,
			       "the recorder of %s does not tell how far it has come. Restart it "
			       "with this release of Oprism.",
			       path);
	mark->time = time;
	if (path != mark->segment)
		op_copy_text(mark->segment, sizeof(mark->segment), path);
	return 1;
}

static int search(struct pp_mark *mark, const struct pp_request *request, struct op_error *error)
{
	op_auto_list struct op_list sessions = { 0 }, paths = { 0 };
	int found = 0;

	if (choose_sessions(request, &sessions, error))
		return -1;
	op_vec_each(session, &sessions)
		if (list_segments(*session, &paths, error))
			return -1;
	for (size_t i = paths.len; i && !found; i--)
		found = try_segment(mark, paths.at[i - 1], error);
	return found;
}

int pp_mark_update(struct pp_mark *mark, const struct pp_request *request, struct op_error *error)
{
	int found = (*mark->segment ? try_segment(mark, mark->segment, error) : 0)
			    ?: search(mark, request, error);

	if (found > 0)
		return 0;
	if (!found || error->code == ENOENT)
		return op_fail(
			error, ENOENT,
			"nothing is recording into %s. Start operf, or run opcontrol --start.",
			request->session_dir);
	if (error->code == EACCES)
		op_error_set(error, EACCES,
			     "the server's user may not read the recording in %s. Record with "
			     "--group=NAME, and run the server in that group.",
			     request->session_dir);
	return -1;
}

bool pp_mark_holds(const struct pp_mark *mark)
{
	struct op_summary summary;
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, mark->segment, 0, &status);

	return fd >= 0 &&
	       !(op_summary_read(fd, (uint64_t)status.st_size, &summary) && summary.bin_width);
}

struct latest {
	struct op_reader reader;
	uint64_t time;
};

static int note_time(void *context, uint32_t recording, const struct op_sample *sample,
		     struct op_error *error)
{
	struct latest *latest = context;

	(void)recording, (void)error;
	latest->time = OP_MAX(latest->time, OP_MAX(sample->time, latest->reader.slice_end));
	return 0;
}

uint64_t pp_last_sample_time(const struct pp_request *request)
{
	op_auto_list struct op_list sessions = { 0 };
	struct op_error ignored; /* the report will meet the same trouble, and tell */
	uint64_t time = 0;

	choose_sessions(request, &sessions, &ignored);
	op_warn_mute(true);
	op_vec_each(session, &sessions) {
		struct latest latest = { .reader = { .visit = note_time, .context = &latest } };
		op_auto_list struct op_list paths = { 0 };

		list_segments(*session, &paths, &ignored);
		for (size_t i = paths.len; i && !latest.time; i--)
			op_reader_read_segment(&latest.reader, paths.at[i - 1], &ignored);
		op_reader_free(&latest.reader);
		time = OP_MAX(time, latest.time);
	}
	op_warn_mute(false);
	return time;
}

static int stop_reading(void *context, uint32_t recording, const struct op_sample *sample,
			struct op_error *error)
{
	(void)context, (void)recording, (void)sample;
	return op_fail(error, ECANCELED, "the definitions have been read");
}

int pp_read_definitions(struct op_reader *reader, const char *segment, struct op_error *error)
{
	reader->visit = stop_reading;
	op_warn_mute(true);
	int result = op_reader_read_segment(reader, segment, error);

	op_warn_mute(false);
	return result && error->code != ECANCELED ? -1 : 0;
}
