// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_socket.h"

#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "libop/base/util.h"

union one_file {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* Several PID namespaces can share the names of sockets. */
static socklen_t address_of(pid_t recorder, struct sockaddr_un *address)
{
	struct stat space = { 0 };

	stat("/proc/self/ns/pid", &space);
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, RECORD_SOCKET_NAME_SIZE, "opcalls.%ju.%d",
			(uintmax_t)space.st_ino, recorder);
}

int record_socket_listen(char name[RECORD_SOCKET_NAME_SIZE])
{
	op_auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	socklen_t size = address_of(getpid(), &address);

	memcpy(name, address.sun_path + 1, RECORD_SOCKET_NAME_SIZE);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN))
		return -1;
	return op_take_fd(&fd);
}

int record_socket_peer(int link, struct ucred *peer)
{
	return getsockopt(link, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){ sizeof(*peer) });
}

int record_socket_connect(pid_t recorder)
{
	op_auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t size = address_of(recorder, &address);
	struct ucred peer;

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) ||
	    record_socket_peer(fd, &peer))
		return -1;
	errno = ECONNREFUSED;
	return peer.pid == recorder ? op_take_fd(&fd) : -1;
}

int record_socket_send(int link, const void *message, size_t size, int file)
{
	union one_file control = { .header = { .cmsg_len = CMSG_LEN(sizeof(file)),
					       .cmsg_level = SOL_SOCKET,
					       .cmsg_type = SCM_RIGHTS } };
	struct msghdr header = { .msg_iov = &(struct iovec){ (void *)message, size },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = file < 0 ? 0 : sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &file, sizeof(file));
	return sendmsg(link, &header, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

ssize_t record_socket_receive(int link, void *message, size_t size, int *file)
{
	union one_file control = { 0 };
	struct msghdr header = { .msg_iov = &(struct iovec){ message, size },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(*file)) };
	ssize_t received = recvmsg(link, &header, MSG_CMSG_CLOEXEC);

	*file = -1;
	if (received >= 0 && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(*file)))
		memcpy(file, CMSG_DATA(&control.header), sizeof(*file));
	return received;
}
