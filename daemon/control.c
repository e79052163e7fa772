// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/control.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "libop/base/text.h"

enum {
	QUICK_SECONDS = 10,
	DISK_SECONDS = 120, /* for a request that waits for the disk */
};

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

/* Returns the peer's process, which is 0 in another PID namespace, or -1 unless it is root's. */
static pid_t root_peer(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.uid != 0)
		return -1;
	return peer.pid;
}

int op_control_listen(int dir)
{
	op_auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (fd < 0 || (unlinkat(dir, OP_CONTROL_SOCKET, 0) && errno != ENOENT))
		return -1;
	/* The directory's own path may not fit in an address. */
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" OP_CONTROL_SOCKET,
		 dir);
	mode_t mask = umask(0177);
	int result = bind(fd, (struct sockaddr *)&address, sizeof(address));

	umask(mask);
	return result || listen(fd, SOMAXCONN) ? -1 : op_take_fd(&fd);
}

int op_control_accept(int listener)
{
	op_auto_close int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	return fd < 0 || root_peer(fd) < 0 ? -1 : op_take_fd(&fd);
}

bool op_control_receive(int connection, struct op_request *request)
{
	if (recv(connection, request, sizeof(*request), MSG_TRUNC) != sizeof(*request))
		return false;
	TERMINATE(request->name);
	return request->version == OP_CONTROL_VERSION;
}

void op_control_reply(int connection, struct op_reply *reply)
{
	reply->version = OP_CONTROL_VERSION;
	reply->pid = getpid();
	/* A client that has gone needs no answer. */
	(void)send(connection, reply, sizeof(*reply), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int fail_absent(struct op_error *error)
{
	return op_fail(error, ESRCH, "Daemon not running");
}

static int fail_foreign(struct op_error *error)
{
	return op_fail(error, EPERM,
		       OP_CONTROL_SOCKET " in the session directory is not a socket of root's "
					 "daemon. Delete it, or use another --session-dir.");
}

static int fail_silent(struct op_error *error, int seconds)
{
	return op_fail(error, ETIMEDOUT,
		       "oprofiled did not answer within %d seconds. It may be suspended or waiting "
		       "for its disk; its pid is in the session directory's file \"lock\".",
		       seconds);
}

int op_control_connect(int dir, struct op_error *error)
{
	op_auto_close int node = openat(dir, OP_CONTROL_SOCKET, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_sec = QUICK_SECONDS };
	struct stat status;

	if (node < 0 && errno == ENOENT)
		return fail_absent(error);
	if (node < 0 || fstat(node, &status))
		return op_fail_errno(error, "cannot reach oprofiled");
	if (!S_ISSOCK(status.st_mode) || status.st_uid != 0)
		return fail_foreign(error);
	op_auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	/* This reaches the very inode that was checked, however long its path. */
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", node);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		if (errno == ECONNREFUSED)
			return fail_absent(error);
		if (errno == EAGAIN)
			return fail_silent(error, QUICK_SECONDS);
		return op_fail_errno(error, "cannot reach oprofiled");
	}
	return root_peer(fd) < 0 ? fail_foreign(error) : op_take_fd(&fd);
}

static bool becomes_readable(int fd, int seconds)
{
	struct pollfd wait = { .fd = fd, .events = POLLIN };
	int ready;

	do
		ready = poll(&wait, 1, seconds * 1000);
	while (ready < 0 && errno == EINTR);
	return ready > 0;
}

int op_control_await(int connection, int seconds, struct op_reply *reply, struct op_error *error)
{
	if (!becomes_readable(connection, seconds))
		return fail_silent(error, seconds);
	ssize_t size = recv(connection, reply, sizeof(*reply), MSG_TRUNC);

	if (size <= 0)
		return op_fail(error, EPIPE,
			       "oprofiled ended without an answer. See samples/oprofiled.log in "
			       "the session directory.");
	if (size != sizeof(*reply) || reply->version != OP_CONTROL_VERSION)
		return op_fail(error, EPROTO,
			       "the running oprofiled is of another release. Send it SIGTERM; its "
			       "pid is in the session directory's file \"lock\".");
	TERMINATE(reply->error.message);
	TERMINATE(reply->warnings);
	TERMINATE(reply->settings);
	if (*reply->warnings)
		op_warn("%s", reply->warnings);
	*error = reply->error;
	return error->code ? -1 : 0;
}

int op_control_call(int dir, enum op_request_kind kind, const char *name, struct op_reply *reply,
		    struct op_error *error)
{
	struct op_request request = { .version = OP_CONTROL_VERSION, .kind = kind };
	int seconds = kind == OP_REQUEST_STATUS ? QUICK_SECONDS : DISK_SECONDS;
	op_auto_close int connection = op_control_connect(dir, error);
	op_auto_close int process = -1;

	if (connection < 0)
		return -1;
	if (kind == OP_REQUEST_SHUTDOWN)
		process = (int)syscall(SYS_pidfd_open, root_peer(connection), 0);
	op_copy_text(request.name, sizeof(request.name), name ? name : "");
	if (send(connection, &request, sizeof(request), MSG_NOSIGNAL) < 0)
		return op_fail_errno(error, "cannot reach oprofiled");
	int result = op_control_await(connection, seconds, reply, error);

	if (kind != OP_REQUEST_SHUTDOWN ||
	    (result && (error->code == ETIMEDOUT || error->code == EPROTO)))
		return result;
	/* Without a pidfd, the connection tells: the daemon leaves it open until it exits. */
	if (!becomes_readable(process >= 0 ? process : connection, seconds))
		return fail_silent(error, seconds);
	return result;
}
