// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/serve/worker.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "libop/base/file.h"

enum {
	FAILED = 3 /* the status of a worker whose output is a struct op_error */
};

static void lower_limit(int resource, rlim_t megabytes)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = OP_MIN(limit.rlim_cur, megabytes << 20);
	setrlimit(resource, &limit);
}

/* A copy of a client's socket would keep its connection open. */
static void close_others(int kept)
{
	op_auto_list struct op_list names = { 0 };
	uint64_t fd;

	op_list_dir(AT_FDCWD, "/proc/self/fd", &names);
	op_vec_each(name, &names)
		if (op_parse_number(*name, INT32_MAX, &fd) && fd > STDERR_FILENO && (int)fd != kept)
			close((int)fd);
}

static int run(int output, pp_work_fn *work, void *context, struct op_error *error)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(PP_WORKER_SECONDS);
	close_others(output);
	signal(SIGXFSZ, SIG_IGN);
	lower_limit(RLIMIT_FSIZE, PP_MAX_ANSWER_MB);
#ifndef __SANITIZE_ADDRESS__ /* whose shadow would count */
	lower_limit(RLIMIT_DATA, PP_WORKER_MEMORY_MB);
#endif
	FILE *out = fdopen(output, "w");

	if (!out)
		return op_fail_memory(error);
	if (work(context, out, error))
		return -1;
	return fflush(out) || ferror(out) ? op_fail(error, EFBIG, "the answer is too large") : 0;
}

int pp_worker_start(struct pp_worker *worker, pp_work_fn *work, void *context,
		    struct op_error *error)
{
	pid_t server = getpid();

	worker->output = memfd_create("answer", MFD_CLOEXEC);
	pid_t pid = worker->output < 0 ? -1 : fork();

	if (pid < 0)
		return op_fail_errno(error, "cannot start a process for the answer");
	worker->pid = pid;
	if (pid)
		return 0;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != server)
		_exit(EXIT_FAILURE);
	*error = (struct op_error){ 0 };
	if (!run(worker->output, work, context, error))
		_exit(EXIT_SUCCESS);
	_exit(pwrite(worker->output, error, sizeof(*error), 0) < 0 ? EXIT_FAILURE : FAILED);
}

int pp_worker_poll(struct pp_worker *worker, struct op_error *error)
{
	int status = -1;

	if (!waitpid(worker->pid, &status, WNOHANG))
		return 0;
	worker->pid = 0;
	if (!status)
		return 1;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return op_fail(error, ETIMEDOUT,
			       "the answer took over %d s. Ask for a shorter time.",
			       PP_WORKER_SECONDS);
	if (WIFSIGNALED(status))
		return op_fail(error, EIO, "the process that made the answer died: %s",
			       strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) != FAILED || op_read_at(worker->output, error, sizeof(*error), 0))
		return op_fail(error, EIO, "the process that made the answer ended with status %d",
			       WEXITSTATUS(status));
	error->message[sizeof(error->message) - 1] = '\0';
	if (error->code == ENOMEM || error->code == EFBIG)
		op_error_append(
			error,
			". An answer may take %d MB, and its making %d MB: ask for a shorter "
			"time.",
			PP_MAX_ANSWER_MB, PP_WORKER_MEMORY_MB);
	return -1;
}

void pp_worker_free(struct pp_worker *worker)
{
	if (worker->pid) {
		kill(worker->pid, SIGKILL);
		waitpid(worker->pid, NULL, 0);
	}
	worker->pid = 0;
	op_close(&worker->output);
}
