// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/trace/record_command.h"

#include <sys/wait.h>

#include "libop/base/clock.h"

int record_command_prepare(struct record_command *command, struct record_options *options,
			   struct op_error *error)
{
	struct op_launch_state inherited;

	sigemptyset(&command->handled);
	sigaddset(&command->handled, SIGQUIT);
	op_launch_take_over(&inherited, &command->handled);
	if (!options->command.len)
		return 0;
	command->name = options->command.at[0];
	if (op_launch_check(command->name, error) ||
	    op_launch_prepare(&command->child, options->command.at, &inherited, error))
		return -1;
	if (options->only_command && op_vec_push(&options->plan.tasks, command->child.pid))
		return op_fail_memory(error);
	return 0;
}

int record_command_release(struct record_command *command, struct op_error *error)
{
	if (record_command_wait(command, 0))
		return op_fail(error, EINTR, "interrupted before the trace began");
	if (command->name && op_launch_release(&command->child, command->name, error))
		return -1;
	command->released = true;
	return 0;
}

bool record_command_wait(struct record_command *command, uint64_t nanoseconds)
{
	struct timespec limit = op_timespec(nanoseconds);
	pid_t child = command->child.pid;
	siginfo_t info;

	if (sigtimedwait(&command->handled, &info, &limit) < 0)
		return false;
	if (info.si_signo != SIGCHLD) {
		if (child && command->released && info.si_code != SI_KERNEL)
			kill(child, info.si_signo); /* a terminal has signalled it too */
		return command->interrupted = true;
	}
	if (!child || waitpid(child, &command->wait_status, WNOHANG) <= 0)
		return false;
	command->child.pid = 0;
	return true;
}

int record_command_finish(struct record_command *command)
{
	if (!command->released) {
		op_launch_cancel(&command->child);
		return EXIT_FAILURE;
	}
	bool told = false;

	while (command->child.pid && !record_command_wait(command, OP_SECOND)) {
		if (!told)
			op_warn("optrace: the trace has ended; waiting for %s", command->name);
		told = true;
	}
	if (command->child.pid)
		return 128 + SIGINT;
	if (WIFSIGNALED(command->wait_status))
		return 128 + WTERMSIG(command->wait_status);
	return WEXITSTATUS(command->wait_status);
}
