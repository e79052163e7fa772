// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/trial.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int run(op_trial_fn *trial, void *context, int argument)
{
	pid_t child = fork();
	int status;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(trial(context, argument));
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return OP_UNTRIED;
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGSYS ? OP_FILTERED : OP_UNTRIED;
	return WEXITSTATUS(status) > EHWPOISON ? WEXITSTATUS(status) - 256 : WEXITSTATUS(status);
}

/*
 * While SIGCHLD is ignored, a child leaves no status. Otherwise the action is left alone: to set
 * the default discards a SIGCHLD that is pending, for which the caller may be about to wait.
 */
int op_attempt(op_trial_fn *trial, void *context, int argument)
{
	struct sigaction before;

	if (sigaction(SIGCHLD, NULL, &before) ||
	    (before.sa_handler != SIG_IGN && !(before.sa_flags & SA_NOCLDWAIT)))
		return run(trial, context, argument);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	int outcome = run(trial, context, argument);

	sigaction(SIGCHLD, &before, NULL);
	return outcome;
}
