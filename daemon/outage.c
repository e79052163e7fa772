// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/outage.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/keep/shelf.h"

#define FIRST_DELAY (OP_SECOND / 2)
#define LONGEST_DELAY (60 * OP_SECOND)

enum {
	ROOM_TO_RESUME = 1 << 20
};

void op_outage_begin(struct op_outage *outage, const struct op_error *cause, uint64_t lost)
{
	outage->lost += lost;
	outage->retries = true;
	if (outage->cause.code)
		return;
	outage->cause = *cause;
	outage->cause.code = cause->code ?: EIO;
	outage->began = op_clock(CLOCK_REALTIME);
	outage->last_change = 0;
	/* A fault that comes back at once keeps its delay, or it would leave a segment a second. */
	if (!outage->delay || op_now() > outage->next_try + LONGEST_DELAY)
		outage->delay = FIRST_DELAY;
	outage->next_try = op_now() + outage->delay;
}

bool op_outage_is_quiet(struct op_outage *outage, const struct op_session_dir *dir)
{
	static const char *const parts[] = { ".", "samples", "samples/" OP_CURRENT_SESSION,
					     OP_SHELF_NAME };
	uint64_t before = outage->last_change;
	struct stat status;

	outage->last_change = 1;
	for (size_t i = 0; i < OP_COUNT(parts); i++)
		if (!fstatat(dir->fd, parts[i], &status, AT_SYMLINK_NOFOLLOW))
			outage->last_change += op_nanoseconds(status.st_ctim);
	return outage->last_change == before;
}

static bool means_full(int code)
{
	return code == ENOSPC || code == EDQUOT;
}

/* Asking for the room takes quotas and root's reserve into account, which statvfs() would not. */
bool op_outage_lacks_room(const struct op_session_dir *dir)
{
	op_auto_close int probe = openat(dir->samples, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	return (probe < 0 || fallocate(probe, 0, 0, ROOM_TO_RESUME)) && means_full(errno);
}

bool op_outage_is_due(struct op_outage *outage, const struct op_session_dir *dir)
{
	if (!outage->retries)
		return false;
	if ((outage->cause.code == ENOENT && !op_outage_is_quiet(outage, dir)) ||
	    op_now() < outage->next_try || op_outage_lacks_room(dir))
		return false;
	outage->delay = OP_MIN(2 * outage->delay, LONGEST_DELAY);
	outage->next_try = op_now() + outage->delay;
	return true;
}

int op_outage_explain(const struct op_outage *outage, struct op_error *error)
{
	const char *remedy =
		means_full(outage->cause.code) ? "Free some space in the session directory. " : "";

	return op_fail(error, EIO, "Recording has stopped: %s\n%s%s%s", outage->cause.message,
		       outage->cause.code == ENOENT ? "" : "What was written before is kept. ",
		       remedy,
		       outage->retries ? "The daemon resumes by itself when it can; opcontrol "
					 "--start tries at once."
				       : "Resume with opcontrol --start.");
}

static const char *format_time(uint64_t time, char text[static 48])
{
	time_t seconds = (time_t)(time / OP_SECOND);
	struct tm local;

	return localtime_r(&seconds, &local) && strftime(text, 48, "%F %T %z", &local) ? text : "?";
}

void op_outage_describe(const struct op_outage *outage, char *text, size_t size)
{
	char from[48], to[48];

	snprintf(text, size, "nothing was recorded from %s to %s: %.1000s.",
		 format_time(outage->began, from), format_time(op_clock(CLOCK_REALTIME), to),
		 outage->cause.message);
}

void op_outage_end(struct op_outage *outage)
{
	outage->cause.code = 0;
	outage->lost = 0;
	outage->retries = false;
}
