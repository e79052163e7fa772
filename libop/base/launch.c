// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/launch.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "libop/base/util.h"

void op_launch_take_over(struct op_launch_state *state, sigset_t *handled)
{
	struct sigaction hangup, standard = { .sa_handler = SIG_DFL };
	sigset_t blocked;

	sigaddset(handled, SIGINT);
	sigaddset(handled, SIGTERM);
	sigaddset(handled, SIGCHLD);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(handled, SIGHUP);
	blocked = *handled;
	sigaddset(&blocked, SIGXFSZ);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, &state->signal_mask);
	sigaction(SIGCHLD, &standard, &state->on_child);

	getrlimit(RLIMIT_NOFILE, &state->files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ state->files.rlim_max, state->files.rlim_max });
}

static int why_not_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno == EACCES ? EACCES : ENOENT;
	return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

static int explain(const char *command, int code, struct op_error *error)
{
	op_error_set(error, code, "cannot run %s: %s", command, strerror(code));
	if (code == ENOENT && !strchr(command, '/') && !why_not_runnable(command))
		op_error_append(error, ". It is not on the PATH; try ./%s", command);
	return -1;
}

int op_launch_check(const char *command, struct op_error *error)
{
	int code = strchr(command, '/') ? why_not_runnable(command) : ENOENT;
	const char *folder = strchr(command, '/') ? NULL : getenv("PATH") ?: "/bin:/usr/bin";

	while (folder && code) {
		int length = (int)strcspn(folder, ":");
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "",
			 command);
		if (access(path, F_OK) == 0)
			code = why_not_runnable(path);
		folder = folder[length] ? folder + length + 1 : NULL;
	}
	return code ? explain(command, code, error) : 0;
}

/* The child's side: a byte means go, and it answers only with the errno of a failed exec. */
static int become_command(int channel, char **argv, const struct op_launch_state *state)
{
	char go;

	if (read(channel, &go, 1) != 1)
		return 1;
	setrlimit(RLIMIT_NOFILE, &state->files);
	sigaction(SIGCHLD, &state->on_child, NULL);
	sigprocmask(SIG_SETMASK, &state->signal_mask, NULL);
	execvp(argv[0], argv);
	int code = errno;

	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	return 127;
}

int op_launch_prepare(struct op_launch *launch, char **argv, const struct op_launch_state *state,
		      struct op_error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return op_fail_errno(error, "cannot start %s", argv[0]);
	*launch = (struct op_launch){ .pid = fork(), .channel = ends[0] };
	if (launch->pid == 0) {
		close(ends[0]);
		_exit(become_command(ends[1], argv, state));
	}
	op_close(&ends[1]);
	if (launch->pid > 0)
		return 0;
	op_close(&launch->channel);
	launch->pid = 0;
	return op_fail_errno(error, "cannot start %s", argv[0]);
}

int op_launch_release(struct op_launch *launch, const char *command, struct op_error *error)
{
	int code;

	send(launch->channel, "", 1, MSG_NOSIGNAL);
	if (read(launch->channel, &code, sizeof(code)) != sizeof(code)) {
		op_close(&launch->channel);
		return 0;
	}
	op_launch_cancel(launch);
	return explain(command, code, error);
}

void op_launch_cancel(struct op_launch *launch)
{
	if (!launch->pid)
		return;
	op_close(&launch->channel);
	waitpid(launch->pid, NULL, 0);
	launch->pid = 0;
}
