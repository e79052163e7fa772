// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/detach.h"

#include <sys/socket.h>

#include "libop/base/file.h"

void op_fill_standard_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	op_close(&fd);
}

pid_t op_detach(int *channel, struct op_error *error)
{
	op_auto_list struct op_list inherited = { 0 };
	int ends[2];

	op_auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || chdir("/") || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return op_fail_errno(error, "cannot start the daemon");
	op_auto_close int parent_end = ends[0];
	op_auto_close int child_end = ends[1];

	if (op_list_dir(AT_FDCWD, "/proc/self/fd", &inherited))
		return op_fail_errno(error, "the daemon needs /proc, but cannot read it");
	fflush(NULL);
	pid_t child = fork();

	if (child < 0)
		return op_fail_errno(error, "cannot start the daemon");
	*channel = op_take_fd(child ? &parent_end : &child_end);
	if (child)
		return child;
	setsid();
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	op_close(&null);
	op_close(&parent_end);
	op_vec_each(name, &inherited) {
		uint64_t fd;

		if (op_parse_number(*name, INT32_MAX, &fd) && fd > STDERR_FILENO &&
		    (int)fd != *channel)
			close((int)fd);
	}
	return 0;
}
