// SPDX-License-Identifier: GPL-2.0-or-later
/* The waits that fail with EINTR even if no handler runs, and can be begun again without loss. */
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"
#include "libop/base/trial.h"

enum {
	MAX_SECONDS = 1 << 30 /* a longer timeout is as good as none */
};

static bool read_call(pid_t tid, struct process_call *call)
{
	char path[32], line[256], *at;

	snprintf(path, sizeof(path), "/proc/%d/syscall", process_listed_id(tid));
	if (op_read_line(AT_FDCWD, path, line, sizeof(line)))
		return false;
	*call = (struct process_call){ .number = strtol(line, &at, 10) };
	if (at == line)
		return false;
	for (size_t i = 0; i < OP_COUNT(call->args); i++)
		call->args[i] = strtoull(at, &at, 16);
	return true;
}

static bool read_timeout(pid_t tid, uint64_t address, struct process_fragile *wait)
{
	struct timespec time;

	if (!address)
		return true;
	if (process_read_memory(tid, address, &time, sizeof(time)) != sizeof(time))
		return false;
	wait->timeout = time.tv_sec < MAX_SECONDS ? op_nanoseconds(time) : 0;
	return true;
}

static int copy_descriptor(pid_t pid, int fd)
{
	op_auto_close int handle = (int)syscall(SYS_pidfd_open, pid, 0);

	return handle < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, handle, fd, 0);
}

static int try_copying(void *unused, int fd)
{
	(void)unused;
	return copy_descriptor(getpid(), fd) < 0 ? OP_FILTERED : 0;
}

/* Without a timeout, the kernel itself restarts a call on a socket. */
static bool read_socket_timeout(struct process_sampler *sampler, struct process_thread *thread,
				struct process_fragile *wait)
{
	struct timeval time = { 0 };
	socklen_t size = sizeof(time), minimum_size = sizeof(int);
	int minimum = 0;
	dev_t device;

	if (process_file_type(thread->tid, wait->call.args[0], &device) != S_IFSOCK)
		return false;
	/* A seccomp filter may kill for the attempt. */
	if (!sampler->tried_copying)
		sampler->can_copy = !op_attempt(try_copying, NULL, sampler->socket);
	sampler->tried_copying = true;
	if (!sampler->can_copy)
		return false;
	op_auto_close int copy = copy_descriptor(thread->process->pid, (int)wait->call.args[0]);

	getsockopt(copy, SOL_SOCKET, SO_RCVTIMEO, &time, &size);
	getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &minimum, &minimum_size);
	wait->timeout = (uint64_t)OP_MIN(time.tv_sec, MAX_SECONDS) * OP_SECOND +
			(uint64_t)time.tv_usec * OP_MICROSECOND;
	return wait->timeout && minimum == 1;
}

bool process_find_fragile_wait(struct process_sampler *sampler, struct process_thread *thread,
			       struct process_fragile *wait)
{
	const uint64_t *args = wait->call.args;

	*wait = (struct process_fragile){ .expiry = -EAGAIN };
	if (!read_call(thread->tid, &wait->call))
		return false;
	switch (wait->call.number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		wait->expiry = 0;
		wait->timeout = (uint64_t)OP_MAX((int)args[3], 0) * OP_MILLISECOND;
		return true;
	case SYS_epoll_pwait2:
		wait->expiry = 0;
		return read_timeout(thread->tid, args[3], wait);
	case SYS_io_getevents:
		wait->expiry = 0;
		return args[1] == 1 && read_timeout(thread->tid, args[4], wait);
	case SYS_rt_sigtimedwait:
		return read_timeout(thread->tid, args[2], wait);
	case SYS_semtimedop:
		return read_timeout(thread->tid, args[3], wait);
	case SYS_semop:
		return true;
	case SYS_recvfrom:
		return !(args[3] & MSG_WAITALL) && read_socket_timeout(sampler, thread, wait);
	case SYS_recvmsg:
		return !(args[2] & MSG_WAITALL) && read_socket_timeout(sampler, thread, wait);
	case SYS_read:
	case SYS_readv:
	case SYS_accept:
	case SYS_accept4:
		return read_socket_timeout(sampler, thread, wait);
	default:
		return false;
	}
}
