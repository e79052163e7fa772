// SPDX-License-Identifier: GPL-2.0-or-later
/* A trial in a child process leaves the caller's own children and signals as they were. */
#include "tests/unit/harness.h"

#include <signal.h>
#include <sys/wait.h>

#include "libop/base/trial.h"

static int give(void *unused, int outcome)
{
	(void)unused;
	return outcome;
}

TEST(a_pending_sigchld_stays_so)
{
	sigset_t set, before;
	siginfo_t info;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, &before);
	pid_t child = fork();

	if (!child)
		_exit(0);
	assert_int_equal(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT), 0);
	assert_int_equal(op_attempt(give, NULL, EACCES), EACCES);
	assert_int_equal(sigtimedwait(&set, &info, &(struct timespec){ 0 }), SIGCHLD);
	assert_int_equal(info.si_pid, child);
	assert_int_equal(waitpid(child, NULL, 0), child);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

TEST(an_ignored_sigchld_hides_no_outcome)
{
	signal(SIGCHLD, SIG_IGN);
	assert_int_equal(op_attempt(give, NULL, EACCES), EACCES);
	assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_pending_sigchld_stays_so),
		IN_SCRATCH(an_ignored_sigchld_hides_no_outcome),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
