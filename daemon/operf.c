// SPDX-License-Identifier: GPL-2.0-or-later
/* operf: profiles a command, a running process or the whole machine. */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/operf_options.h"
#include "daemon/summary.h"
#include "libop/base/cli.h"
#include "libop/base/clock.h"
#include "libop/base/launch.h"
#include "libop/base/progress.h"

/* How long an interrupted command may take to end before it is killed. */
#define GRACE_TIME (2 * OP_SECOND)
/* A short command may take its files with it, so at first its mappings are looked at often. */
#define EAGER_TIME OP_SECOND

enum {
	EAGER_POLL_MS = 10
};

enum {
	EXIT_USAGE = 1,
	EXIT_RECORDING = 2
};

struct run {
	struct operf_options options;
	struct op_buf command_text;
	struct op_session_dir dir;
	struct op_recorder *recorder; /* NULL once recording has ended */
	struct op_launch_state inherited;
	struct op_launch child;
	int signals, target; /* descriptors */

	bool over, failed;
	bool dismissed; /* by a signal that asks for more than the end of the recording */
	int child_status;
	char log_name[32];
	uint64_t kill_time; /* 0 until an interrupt */
};

static void run_free(struct run *run)
{
	op_recorder_free(run->recorder);
	op_session_dir_close(&run->dir);
	op_close(&run->signals);
	op_close(&run->target);
	op_buf_free(&run->command_text);
	op_list_free(&run->options.command);
}

/* SIGXFSZ and SIGPIPE are blocked so that a failed write is an error, not the recorder's death. */
static int prepare_process(struct run *run, struct op_error *error)
{
	sigset_t handled;

	sigemptyset(&handled);
	op_launch_take_over(&run->inherited, &handled);
	run->signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	return run->signals < 0 ? op_fail_errno(error, "cannot watch for signals") : 0;
}

/* Everything that can be refused, before any earlier session is moved. */
static int check(struct run *run, struct op_error *error)
{
	struct operf_options *options = &run->options;

	if (options->command.len && op_launch_check(options->command.at[0], error))
		return -1;
	op_vec_each(word, &options->command)
		op_buf_printf(&run->command_text, word == options->command.at ? "%s" : " %s",
			      *word);
	options->recorder.command = op_buf_text(&run->command_text);
	/* exec wants a NULL after the last word. */
	if (op_vec_push(&options->command, NULL))
		return op_fail_memory(error);
	options->command.len--;
	struct op_backend_request request = { .wanted = options->backend,
					      .scope = options->recorder.source.scope,
					      .cgroup = options->recorder.source.cgroup,
					      .hz = options->hz,
					      .stacks = options->stacks,
					      .unwind = options->recorder.source.unwind };

	return op_backend_choose(&request, &options->recorder.source.events, &options->backend,
				 error);
}

/* A log that another user owns is neither ours to write to nor private. */
static void name_log(struct run *run)
{
	struct stat status;

	op_copy_text(run->log_name, sizeof(run->log_name), "operf.log");
	if (!fstatat(run->dir.samples, run->log_name, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_uid != geteuid())
		snprintf(run->log_name, sizeof(run->log_name), "operf.%u.log", geteuid());
}

static int open_session(struct run *run, struct op_error *error)
{
	name_log(run);
	if (!run->options.append && op_session_rotate(&run->dir, error))
		return -1;
	op_auto_close int current =
		op_session_open_current(&run->dir, &run->options.recorder.access, error);

	return current < 0 ? -1 : op_recorder_open(run->recorder, current, error);
}

static void announce(const struct run *run)
{
	const struct op_event_list *events = &run->options.recorder.source.events;
	char text[OP_EVENT_TEXT_SIZE];

	for (size_t i = 0; run->options.verbose && i < events->len; i++) {
		op_event_format(&events->at[i], text);
		op_warn("operf: event %s, period %" PRIu64, text, events->at[i].period);
	}
	for (size_t i = 0; !run->options.system_wide && i < events->len; i++)
		if (!op_event_is_inheritable(&events->at[i]))
			op_warn("note: %s does not follow new threads or children; --system-wide "
				"does.",
				events->at[i].type->name);
	if (run->options.verbose)
		op_warn("operf: backend %s", op_backend_name(run->options.backend));
	if (run->options.verbose && run->options.stacks)
		op_warn("operf: unwinding by %s",
			op_unwind_name(op_recorder_unwinding(run->recorder)));
	if (!run->options.command.len) {
		printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", getpid());
		fflush(stdout);
	}
	op_warn("operf: Profiler started");
}

/* Returns 0 or an exit status. */
static int start(struct run *run, struct op_error *error)
{
	struct operf_options *options = &run->options;

	if (check(run, error))
		return EXIT_USAGE;
	if (prepare_process(run, error))
		return EXIT_RECORDING;
	options->recorder.keep.dir = &run->dir;
	run->recorder =
		op_recorder_create(&options->recorder, op_backend_source(options->backend), error);
	if (!run->recorder)
		return EXIT_RECORDING;
	if (op_session_dir_open(&run->dir, options->session_dir, error) ||
	    op_session_dir_lock(&run->dir, error))
		return EXIT_USAGE;
	if (options->recorder.source.pid)
		run->target = (int)syscall(SYS_pidfd_open, options->recorder.source.pid, 0);
	if (open_session(run, error) ||
	    (options->command.len &&
	     op_recorder_launch(run->recorder, &run->child, options->command.at, &run->inherited,
				error)) ||
	    op_recorder_start(run->recorder, run->child.pid, error)) {
		op_launch_cancel(&run->child);
		return EXIT_RECORDING;
	}
	announce(run);
	if (run->child.pid && op_launch_release(&run->child, options->command.at[0], error))
		return EXIT_USAGE;
	return 0;
}

static void write_log(const struct run *run)
{
	int fd =
		op_access_create(&run->options.recorder.access, run->dir.samples, run->log_name, 0);
	op_auto_fclose FILE *log = fd < 0 ? NULL : fdopen(fd, "a");
	time_t now = time(NULL);
	char date[32];

	if (run->options.verbose)
		op_recorder_log_totals(run->recorder, stderr);
	if (!log) {
		op_warn("note: cannot write %s/samples/%s: %s", run->dir.path, run->log_name,
			strerror(errno));
		op_close(&fd);
		return;
	}
	fprintf(log, "Profiling stopped at %s", ctime_r(&now, date));
	op_recorder_log_totals(run->recorder, log);
}

/* The command is not ours to kill for this, so it runs on unsampled. */
static void give_up(struct run *run, const struct op_error *error)
{
	bool full = error->code == ENOSPC || error->code == EDQUOT || error->code == EFBIG;

	op_recorder_abort(run->recorder, error->message);
	op_warn("operf: %s. Recording has stopped; the %" PRIu64
		" samples before that are kept in %s.%s",
		error->message, op_recorder_totals(run->recorder).samples, run->dir.path,
		full ? " Free some space, or name another disk with --session-dir." : "");
	write_log(run);
	op_recorder_free(run->recorder);
	run->recorder = NULL;
	run->failed = true;
	run->over |= !run->child.pid;
}

static void take_signals(struct run *run)
{
	struct signalfd_siginfo info;

	while (read(run->signals, &info, sizeof(info)) == sizeof(info)) {
		run->dismissed |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP;
		if (info.ssi_signo == SIGCHLD) {
			if (run->child.pid &&
			    waitpid(run->child.pid, &run->child_status, WNOHANG) > 0) {
				run->over = true;
				return;
			}
		} else if (!run->child.pid) {
			run->over = true;
		} else if (!run->kill_time) {
			/* A terminal has signalled the command too. */
			if (info.ssi_code != SI_KERNEL)
				kill(run->child.pid, (int)info.ssi_signo);
			run->kill_time = op_now() + GRACE_TIME;
		}
	}
}

static void record(struct run *run)
{
	pid_t target = run->options.recorder.source.pid;
	uint64_t eager_until = run->child.pid ? op_now() + EAGER_TIME : 0;
	struct op_error error;

	while (!run->over) {
		bool eager = run->recorder && op_now() < eager_until;
		struct pollfd ready[] = {
			{ .fd = run->recorder ? op_recorder_fd(run->recorder) : -1,
			  .events = POLLIN },
			{ .fd = run->signals, .events = POLLIN },
			{ .fd = run->target, .events = POLLIN },
		};

		poll(ready, OP_COUNT(ready), eager ? EAGER_POLL_MS : run->kill_time ? 100 : -1);
		if (ready[1].revents)
			take_signals(run);
		if (ready[2].revents ||
		    (target && run->target < 0 && kill(target, 0) && errno == ESRCH))
			run->over = true;
		if (!run->over && run->kill_time && op_now() >= run->kill_time)
			kill(run->child.pid, SIGKILL);
		if (!run->over && (ready[0].revents || eager) &&
		    op_recorder_step(run->recorder, &error))
			give_up(run, &error);
	}
	op_auto_step struct op_step step;

	op_progress_enable();
	op_step_begin(&step, 0, "Finishing the recording");
	if (run->recorder && op_recorder_stop(run->recorder, false, &error))
		give_up(run, &error);
}

static int conclude(const struct run *run)
{
	int status = WIFSIGNALED(run->child_status) ? 128 + WTERMSIG(run->child_status)
						    : WEXITSTATUS(run->child_status);

	if (WIFSIGNALED(run->child_status))
		op_warn("profiled app killed by signal %d", WTERMSIG(run->child_status));
	else if (status)
		op_warn("profiled app exited with the following status: %d", status);
	if (run->failed) {
		op_warn("Error running profiler");
		return EXIT_RECORDING;
	}

	struct op_writer_totals totals = op_recorder_totals(run->recorder);
	uint64_t lost = op_recorder_lost(&totals);

	write_log(run);
	if (lost * 10000 > totals.samples + lost)
		op_warn("WARNING: Lost samples detected! See %s/samples/%s for details.",
			run->dir.path, run->log_name);
	if (totals.losses[OP_LOSS_THROTTLED])
		op_warn("WARNING: the kernel throttled sampling %" PRIu64 " times; lower the rate.",
			totals.losses[OP_LOSS_THROTTLED]);
	op_warn("\nProfiling done.");
	if (totals.samples && !run->dismissed && op_terminal_is_ours())
		operf_summarize(&run->options, run->dir.path, run->signals);
	return status;
}

int main(int argc, char **argv)
{
	OP_GUARD(run_free)
	struct run run = { .dir = OP_SESSION_DIR_INIT, .signals = -1, .target = -1 };
	struct op_error error;

	if (operf_options_parse(&run.options, argc, argv, &error))
		return op_cli_fail("", &error, EXIT_USAGE);
	if (run.options.finished)
		return 0;
	int status = start(&run, &error);

	if (status) {
		if (run.recorder)
			op_recorder_abort(run.recorder, error.message);
		op_cli_fail("operf: ", &error, status);
		if (status == EXIT_RECORDING)
			op_warn("Error running profiler");
		return status;
	}
	record(&run);
	return conclude(&run);
}
