// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/watch.h"

#include "libop/base/file.h"
#include "libop/store/chunk.h"
#include "pp/model/sessions.h"

static void watch_session(struct tui_watch *watch, const char *path)
{
	op_auto_close int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	op_auto_list struct op_list names = { 0 };
	struct stat status;

	if (dir < 0 || op_list_dir(dir, ".", &names))
		return;
	op_vec_each(name, &names) {
		if (!op_ends_with(*name, OP_SEGMENT_SUFFIX))
			continue;
		op_auto_close int fd = op_open_regular(dir, *name, 0, NULL);

		/* In this order, the size of a segment that has ended is its last. */
		watch->recording |= fd >= 0 && op_segment_is_growing(fd);
		if (fd >= 0 && !fstat(fd, &status))
			watch->fingerprint =
				op_hash_text(watch->fingerprint + (uint64_t)status.st_size, *name);
	}
}

struct tui_watch tui_watch(const struct pp_request *request)
{
	op_auto_list struct op_list sessions = { 0 };
	struct tui_watch watch = { 0 };
	struct op_error error;

	/* A load says what is wrong with them. */
	op_warn_mute(true);
	pp_sessions_choose(request->session_dir, &request->spec, &sessions, &error);
	op_warn_mute(false);
	op_vec_each(path, &sessions)
		watch_session(&watch, *path);
	return watch;
}
