// SPDX-License-Identifier: GPL-2.0-or-later
/* opcalls snapshot: has a running recorder save the calls that it has. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "libop/base/cli.h"
#include "libop/base/proc.h"
#include "libop/calls_writer/writer.h"
#include "libopcalls/abi.h"
#include "utils/calls/record_socket.h"
#include "utils/calls/verbs.h"

#define DIR_PREFIX "opcalls.snapshot."

struct request {
	char dir[PATH_MAX];
	bool help;
};

static const struct poptOption options[] = { { "data", 'd', POPT_ARG_STRING, NULL, 'd',
					       "where it goes (the next " DIR_PREFIX "N)", "DIR" },
					     { "help", 'h', POPT_ARG_NONE, NULL, 'h',
					       "show this help", NULL },
					     POPT_TABLEEND };

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct request *request = context;

	request->help |= key == 'h';
	if (key == 'd' && (!*value || !op_copy_text(request->dir, sizeof(request->dir), value)))
		return op_fail(error, EINVAL, "-d needs the name of a directory");
	return 0;
}

static const struct op_command_line command = { "opcalls snapshot", "[-d DIR] PID", options, handle,
						false };

/* The recorder adopts orphans, so it is an ancestor of every process that it traces. */
static int find_recorder(pid_t pid, struct op_error *error)
{
	for (pid_t each = pid; each > 0;) {
		op_auto_close int proc = op_proc_open((uint32_t)each);

		if (proc < 0 && each == pid)
			return op_fail(error, ESRCH, "there is no process %d", pid);
		int link = record_socket_connect(each);

		if (link >= 0)
			return link;
		each = proc < 0 ? 0 : (pid_t)op_proc_stat(proc, OP_STAT_PARENT);
	}
	return op_fail(
		error, ESRCH,
		"opcalls is not tracing process %d; start it with \"opcalls record --ring=16M\"",
		pid);
}

static int make_numbered_dir(char dir[PATH_MAX], struct op_error *error)
{
	for (unsigned number = 1;; number++) {
		snprintf(dir, PATH_MAX, DIR_PREFIX "%u", number);
		if (mkdir(dir, 0777) == 0)
			return 0;
		if (errno != EEXIST)
			return op_fail_errno(error, "cannot make the directory %s", dir);
	}
}

static int ask(int link, const char *dir, struct op_error *error)
{
	static const struct opc_request request = { .abi = OPC_ABI, .kind = OPC_SNAPSHOT };
	op_auto_close int file = op_calls_create(dir, 0600, error);
	op_auto_close int unwanted = -1;
	char answer[256] = "the recorder has ended, or is of another version", path[PATH_MAX + 16];

	if (file < 0)
		return -1;
	if (record_socket_send(link, &request, sizeof(request), file) == 0)
		record_socket_receive(link, answer, sizeof(answer) - 1, &unwanted);
	if (!*answer)
		return 0;
	snprintf(path, sizeof(path), "%s/" OP_CALLS_FILE, dir);
	unlink(path);
	rmdir(dir);
	return op_fail(error, EIO, "no snapshot was saved: %s", answer);
}

int opcalls_snapshot(int argc, char **argv, int *status, struct op_error *error)
{
	op_auto_list struct op_list operands = { 0 };
	struct request request = { 0 };
	uint64_t pid;

	(void)status;
	if (op_cli_parse(&command, argc, argv, &request, &operands, error))
		return -1;
	if (request.help) {
		op_cli_help(&command, stdout, true);
		return 0;
	}
	if (operands.len != 1 || !op_parse_number(operands.at[0], INT_MAX, &pid) || !pid)
		return op_fail(
			error, EINVAL,
			"snapshot needs one PID: that of a traced process, or of its recorder");
	op_auto_close int link = find_recorder((pid_t)pid, error);

	if (link < 0 || (!*request.dir && make_numbered_dir(request.dir, error)) ||
	    ask(link, request.dir, error))
		return -1;
	op_print_name(stdout, request.dir);
	putchar('\n');
	return 0;
}
