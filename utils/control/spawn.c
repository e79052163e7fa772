// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/spawn.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#define DAEMON "oprofiled"

static void find_daemon(char path[PATH_MAX])
{
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof(DAEMON));
	char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;

	if (slash)
		memcpy(slash + 1, DAEMON, sizeof(DAEMON));
	if (!slash || access(path, X_OK))
		memcpy(path, DAEMON, sizeof(DAEMON));
}

static int add_option(struct op_list *argv, const char *option, const char *value)
{
	op_auto_buf struct op_buf text = { 0 };

	op_buf_printf(&text, "%s=%s", option, value);
	return text.failed ? -1 : op_list_add(argv, op_buf_text(&text));
}

static int make_arguments(struct op_list *argv, const char *session_dir,
			  const struct op_settings *settings, bool verbose)
{
	if (op_list_add(argv, DAEMON) || add_option(argv, "--session-dir", session_dir) ||
	    (verbose && add_option(argv, "--verbose", "all")))
		return -1;
	for (enum op_setting setting = OP_SET_EVENT; setting < OP_SET_END; setting++) {
		op_auto_buf struct op_buf value = { 0 };

		op_settings_get(settings, setting, &value);
		if (value.failed || (value.len && add_option(argv, op_setting_option(setting),
							     op_buf_text(&value))))
			return -1;
	}
	return op_vec_push(argv, NULL);
}

int op_spawn_daemon(const char *session_dir, const struct op_settings *settings, bool verbose,
		    struct op_error *error)
{
	op_auto_list struct op_list argv = { 0 };
	char path[PATH_MAX];
	pid_t child;
	int status;

	if (make_arguments(&argv, session_dir, settings, verbose))
		return op_fail_memory(error);
	find_daemon(path);
	signal(SIGCHLD, SIG_DFL); /* a caller that ignores it would cost us the exit status */
	fflush(stdout);
	int code = posix_spawnp(&child, path, NULL, NULL, argv.at, environ);

	if (code)
		return op_fail(error, code,
			       "cannot run %s: %s. It must be beside opcontrol or on the PATH.",
			       path, strerror(code));
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			return op_fail_errno(error, "cannot wait for " DAEMON);
	if (WIFSIGNALED(status))
		return op_fail(error, ECHILD, "Couldn't start " DAEMON ": %s.",
			       strsignal(WTERMSIG(status)));
	return WEXITSTATUS(status) ? op_fail(error, ECHILD, "Couldn't start " DAEMON ".") : 0;
}
