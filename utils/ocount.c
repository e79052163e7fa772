// SPDX-License-Identifier: GPL-2.0-or-later
/* ocount: counts events in a command, in running processes or threads, or on CPUs. */
#include <sys/wait.h>

#include "libop/base/cli.h"
#include "libop/base/clock.h"
#include "libop/base/launch.h"
#include "utils/count/report.h"
#include "utils/count/target.h"

/* How often processes that are not our children are checked for having ended. */
#define WATCH_INTERVAL (100 * OP_MILLISECOND)

enum {
	EXIT_USAGE = 1,
	EXIT_COUNTING = 2
};

struct run {
	struct count_options options;
	struct counters counters;
	struct op_buf target;
	FILE *out;
	sigset_t handled;
	struct op_launch_state inherited;
	struct op_launch child; /* its pid is 0 once it has ended */
	int child_status;
	uint64_t started, last_report, reports;
};

static void run_free(struct run *run)
{
	op_launch_cancel(&run->child);
	if (run->out && run->out != stdout)
		fclose(run->out);
	counters_free(&run->counters);
	count_options_free(&run->options);
	op_buf_free(&run->target);
}

/* Returns 0 or an exit status. */
static int start(struct run *run, struct op_error *error)
{
	const struct count_options *options = &run->options;
	char **command = options->command.len ? options->command.at : NULL;

	if (command && op_launch_check(command[0], error))
		return EXIT_USAGE;
	count_target_describe(options, &run->target);
	sigemptyset(&run->handled);
	op_launch_take_over(&run->inherited, &run->handled);
	if ((command && op_launch_prepare(&run->child, command, &run->inherited, error)) ||
	    counters_open(&run->counters, options, run->child.pid, error))
		return error->code == ENOENT ? EXIT_USAGE : EXIT_COUNTING;
	run->out = options->output ? fopen(options->output, "we") : stdout;
	if (!run->out) {
		op_error_set_errno(error, "cannot write %s", options->output);
		return EXIT_USAGE;
	}
	run->started = run->last_report = op_now();
	if (options->scope != COUNT_COMMAND)
		counters_switch(true);
	if (!command)
		op_warn("ocount: Press Ctl-c or 'kill -SIGINT %d' to stop counting", getpid());
	return command && op_launch_release(&run->child, command[0], error) ? EXIT_USAGE : 0;
}

static int report(struct run *run, struct op_error *error)
{
	uint64_t now = op_now();
	struct count_report report = { .options = &run->options,
				       .counters = &run->counters,
				       .target = op_buf_text(&run->target),
				       .duration = now - run->last_report,
				       .is_first = !run->reports++ };

	run->last_report = now;
	if (counters_read(&run->counters, error))
		return -1;
	count_report_print(&report, run->out);
	if (fflush(run->out) || ferror(run->out))
		return op_fail_errno(error, "cannot write %s", run->options.output ?: "the counts");
	return 0;
}

/* Waits for at most `time`. True if the command has ended or, without one, the user interrupts. */
static bool await_end(struct run *run, uint64_t time)
{
	struct timespec limit = op_timespec(time);
	siginfo_t info;

	if (sigtimedwait(&run->handled, &info, time == UINT64_MAX ? NULL : &limit) < 0)
		return false;
	if (!run->child.pid)
		return info.si_signo != SIGCHLD;
	if (info.si_signo != SIGCHLD && info.si_code != SI_KERNEL) /* a terminal signals it too */
		kill(run->child.pid, info.si_signo);
	if (waitpid(run->child.pid, &run->child_status, WNOHANG) <= 0)
		return false;
	run->child.pid = 0;
	return true;
}

static int count(struct run *run, struct op_error *error)
{
	const struct count_options *options = &run->options;
	uint64_t interval = options->interval, due = run->started + interval;

	for (;;) {
		uint64_t now = op_now(), wait = !interval ? UINT64_MAX : due - OP_MIN(now, due);

		if (await_end(run, options->ids.len ? OP_MIN(wait, WATCH_INTERVAL) : wait) ||
		    count_target_has_ended(options))
			break;
		now = op_now();
		if (!interval || now < due)
			continue;
		if (run->reports + 1 == options->interval_limit)
			break;
		if (report(run, error))
			return -1;
		due += (now - due) / interval * interval + interval;
	}
	counters_switch(false);
	return report(run, error);
}

/* The command is not ours to kill, so it runs on if the counting ends first. */
static int await_command(struct run *run)
{
	counters_switch(false);
	while (run->child.pid)
		await_end(run, UINT64_MAX);
	if (WIFSIGNALED(run->child_status)) {
		op_warn("ocount: the command was killed by signal %d", WTERMSIG(run->child_status));
		return 128 + WTERMSIG(run->child_status);
	}
	return WEXITSTATUS(run->child_status);
}

int main(int argc, char **argv)
{
	OP_GUARD(run_free) struct run run = { 0 };
	struct op_error error;

	if (count_options_parse(&run.options, argc, argv, &error))
		return op_cli_fail("", &error, EXIT_USAGE);
	if (run.options.finished)
		return 0;
	int failure = start(&run, &error);

	if (failure)
		return op_cli_fail("ocount: ", &error, failure);
	if (count(&run, &error))
		failure = op_cli_fail("ocount: ", &error, EXIT_COUNTING);
	int status = await_command(&run);

	return failure ?: status;
}
