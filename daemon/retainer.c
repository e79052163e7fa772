// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/retainer.h"

#include <inttypes.h>
#include <linux/ioprio.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/profiler.h"
#include "libop/base/file.h"
#include "libop/base/machine.h"
#include "libop/keep/retention.h"

#define PROCESS_NAME "opretain"
#define OLD_LOG OP_DAEMON_LOG ".old"
#define INTERVAL (60 * OP_SECOND)
#define SHORT_INTERVAL (2 * OP_DAEMON_SLICE)
#define PATIENCE (30 * OP_SECOND)
#define REPORT_INTERVAL (3600 * OP_SECOND)

enum {
	NICENESS = 10, /* at 19, a machine that is always busy would leave it behind */
	LEAST_IO_PRIORITY = 7,
	MAX_LOG_SIZE = 1 << 20,
	/* What the process is given. */
	LEASH_FD = STDIN_FILENO,
	DIR_FD = STDOUT_FILENO,
	ARGUMENTS = 3,
};

static int run_pass(struct op_retention *retention, struct op_error *error)
{
	struct op_machine machine;

	op_machine_describe(&machine);
	struct op_present now = { op_boot_key(machine.boot_id), op_now(),
				  op_clock(CLOCK_REALTIME) };

	return op_retention_pass(retention, &now, error);
}

/* The daemon's side */

void op_retainer_make_room(const struct op_session_dir *dir, struct op_limits limits)
{
	OP_GUARD(op_retention_free)
	struct op_retention retention = { dir, limits, .patience = PATIENCE };
	struct op_error ignored; /* the process will meet the same trouble, and tell */

	if (limits.age || limits.size)
		run_pass(&retention, &ignored);
	if (retention.deleted)
		op_warn("note: the disk was full. Segments deleted for --keep or --max-size: %zu.",
			retention.deleted);
}

static int spawn(struct op_retainer *retainer, int leash)
{
	char age[24], size[24], *argv[ARGUMENTS + 1] = { PROCESS_NAME, age, size };
	posix_spawn_file_actions_t actions;
	int code = posix_spawn_file_actions_init(&actions);

	if (code)
		return code;
	snprintf(age, sizeof(age), "%" PRIu64, retainer->limits.age);
	snprintf(size, sizeof(size), "%" PRIu64, retainer->limits.size);
	code = posix_spawn_file_actions_adddup2(&actions, leash, LEASH_FD);
	code = code ?: posix_spawn_file_actions_adddup2(&actions, retainer->dir->fd, DIR_FD);
	code = code ?: posix_spawn(&retainer->pid, "/proc/self/exe", &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static void launch(struct op_retainer *retainer)
{
	int ends[2] = { -1, -1 };
	int code = pipe2(ends, O_CLOEXEC) ? errno : spawn(retainer, ends[0]);

	retainer->next_look = op_now() + INTERVAL;
	retainer->leash = ends[1];
	op_close(&ends[0]);
	if (!code)
		return;
	retainer->pid = 0;
	op_close(&retainer->leash);
	op_warn("warning: --keep and --max-size wait, as " PROCESS_NAME " cannot be started: %s.",
		strerror(code));
}

void op_retainer_start(struct op_retainer *retainer, const struct op_session_dir *dir,
		       struct op_limits limits)
{
	if (retainer->dir || (!limits.age && !limits.size))
		return;
	*retainer = (struct op_retainer){ dir, .limits = limits };
	launch(retainer);
}

void op_retainer_watch(struct op_retainer *retainer)
{
	if (!retainer->dir || op_now() < retainer->next_look)
		return;
	retainer->next_look = op_now() + SHORT_INTERVAL;
	if (retainer->pid) {
		if (!waitpid(retainer->pid, NULL, WNOHANG))
			return;
		op_close(&retainer->leash);
		op_warn("warning: " PROCESS_NAME
			", which applies --keep and --max-size, has ended. "
			"It is started again.");
	}
	launch(retainer);
}

void op_retainer_stop(struct op_retainer *retainer)
{
	if (retainer->pid) {
		/* Even to die it needs a turn on a CPU. */
		setpriority(PRIO_PROCESS, (id_t)retainer->pid, getpriority(PRIO_PROCESS, 0));
		kill(retainer->pid, SIGKILL);
		while (waitpid(retainer->pid, NULL, 0) < 0 && errno == EINTR)
			continue;
		op_close(&retainer->leash);
	}
	*retainer = (struct op_retainer){ 0 };
}

/* The process */

/* The daemon makes the log, with the rights that it is to have. */
static int open_log(int samples, struct stat *status)
{
	op_auto_close int fd = openat(samples, OP_DAEMON_LOG,
				      O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fstat(fd, status) || !S_ISREG(status->st_mode) || status->st_nlink != 1)
		return -1;
	return op_take_fd(&fd);
}

static void write_log(int samples, const char *message)
{
	struct stat status;
	int fd = open_log(samples, &status);
	op_auto_fclose FILE *log = fd < 0 ? NULL : fdopen(fd, "a");
	time_t now = time(NULL);
	struct tm local;
	char when[32];

	if (!log) {
		op_close(&fd);
		return;
	}
	if (localtime_r(&now, &local) && strftime(when, sizeof(when), "%F %T", &local))
		fprintf(log, "%s ", when);
	op_print_message(log, message);
}

/* The daemon has the log open, so it is copied and emptied rather than renamed. */
static void bound_log(int samples)
{
	op_auto_buf struct op_buf text = { 0 };
	struct stat status;
	op_auto_close int log = open_log(samples, &status);

	if (log < 0 || status.st_size <= MAX_LOG_SIZE)
		return;
	struct op_access access = { true, status.st_mode & S_IRGRP, status.st_gid };

	unlinkat(samples, OLD_LOG, 0);
	op_auto_close int old = op_access_create(&access, samples, OLD_LOG, O_EXCL);

	lseek(log, status.st_size - MAX_LOG_SIZE, SEEK_SET);
	op_read_rest(log, (size_t)2 * MAX_LOG_SIZE, &text);
	if (!ftruncate(log, 0))
		op_write_all(old, text.data, text.len);
}

/* What has happened since the log was last told, which is at most once an hour. */
struct news {
	size_t rolled_up, deleted, dropped_copies;
	uint64_t next_tally, next_complaint;
};

static void tell(struct news *news, const struct op_retention *retention,
		 const struct op_error *failure)
{
	char text[sizeof(failure->message) + 64];
	uint64_t now = op_now();

	if (failure && now >= news->next_complaint) {
		snprintf(text, sizeof(text), "warning: in samples/" OP_CURRENT_SESSION ", %s.",
			 failure->message);
		write_log(retention->dir->samples, text);
		news->next_complaint = now + REPORT_INTERVAL;
	}
	news->rolled_up += retention->rolled_up;
	news->deleted += retention->deleted;
	news->dropped_copies += retention->dropped_copies;
	if (now < news->next_tally || !(news->rolled_up || news->deleted || news->dropped_copies))
		return;
	snprintf(
		text, sizeof(text),
		"Segments rolled up: %zu, deleted: %zu. Binaries deleted: %zu. Bytes kept: %" PRIu64
		".",
		news->rolled_up, news->deleted, news->dropped_copies, retention->size);
	write_log(retention->dir->samples, text);
	*news = (struct news){ .next_tally = now + REPORT_INTERVAL,
			       .next_complaint = news->next_complaint };
}

/* Unlike the signal of a parent's death, this does not depend on the thread that started it. */
static bool take_leash(void)
{
	return !fcntl(LEASH_FD, F_SETOWN, getpid()) && !fcntl(LEASH_FD, F_SETSIG, SIGKILL) &&
	       !fcntl(LEASH_FD, F_SETFL, O_ASYNC);
}

/* False once the daemon has gone. */
static bool rest(uint64_t nanoseconds)
{
	return poll(&(struct pollfd){ LEASH_FD, POLLIN, 0 }, 1,
		    (int)(nanoseconds / OP_MILLISECOND)) <= 0;
}

bool op_retainer_is_asked_for(int argc, char **argv)
{
	return argc == ARGUMENTS && strcmp(argv[0], PROCESS_NAME) == 0;
}

int op_retainer_run(char **argv, struct op_error *error)
{
	OP_GUARD(op_session_dir_close) struct op_session_dir dir = OP_SESSION_DIR_INIT;
	OP_GUARD(op_retention_free) struct op_retention retention = { &dir, .patience = PATIENCE };
	struct news news = { 0 };

	dir.fd = DIR_FD;
	if (!op_parse_number(argv[1], UINT64_MAX, &retention.limits.age) ||
	    !op_parse_number(argv[2], UINT64_MAX, &retention.limits.size) || !take_leash())
		return op_fail(error, EINVAL, PROCESS_NAME " is for oprofiled to start");
	signal(SIGXFSZ, SIG_IGN);
	prctl(PR_SET_NAME, PROCESS_NAME);
	setpriority(PRIO_PROCESS, 0, OP_MAX(NICENESS, getpriority(PRIO_PROCESS, 0)));
	syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
		IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, LEAST_IO_PRIORITY));
	for (uint64_t pause = 0; rest(pause);) {
		dir.samples =
			openat(dir.fd, "samples", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		bound_log(dir.samples);
		tell(&news, &retention, run_pass(&retention, error) ? error : NULL);
		op_close(&dir.samples);
		malloc_trim(0);
		pause = !pause || retention.unfinished ? SHORT_INTERVAL : INTERVAL;
	}
	return op_fail(error, ESRCH, "oprofiled has ended");
}
