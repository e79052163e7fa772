// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/socket.h"

#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/util.h"

enum {
	BACKLOG = 64,
	PROBE_SECONDS = 20,
	SILENCE_SECONDS = 120,
};

static socklen_t size_of(const union op_net_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

static int add_address(struct op_net_addresses *list, const struct addrinfo *info)
{
	union op_net_address address = { 0 };

	if (info->ai_family != AF_INET && info->ai_family != AF_INET6)
		return 0;
	memcpy(&address, info->ai_addr, OP_MIN(info->ai_addrlen, sizeof(address)));
	op_vec_each(known, list)
		if (op_net_same_host(known, &address))
			return 0;
	return op_vec_push(list, address);
}

int op_net_resolve(struct op_net_addresses *list, const char *host, struct op_error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	int failure = getaddrinfo(host, NULL, &hints, &found);

	if (failure)
		return op_fail(error, EINVAL, "cannot find the address of \"%s\": %s", host,
			       failure == EAI_SYSTEM ? strerror(errno) : gai_strerror(failure));
	for (const struct addrinfo *info = found; info && !failure; info = info->ai_next)
		failure = add_address(list, info);
	freeaddrinfo(found);
	return failure ? op_fail_memory(error) : 0;
}

void op_net_addresses_free(struct op_net_addresses *list)
{
	op_vec_free(list);
}

uint16_t op_net_port(const union op_net_address *address)
{
	return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port
						       : address->v6.sin6_port);
}

union op_net_address op_net_with_port(union op_net_address address, uint16_t port)
{
	if (address.any.sa_family == AF_INET)
		address.v4.sin_port = htons(port);
	else
		address.v6.sin6_port = htons(port);
	return address;
}

bool op_net_same_host(const union op_net_address *a, const union op_net_address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (a->any.sa_family == AF_INET)
		return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr) &&
	       a->v6.sin6_scope_id == b->v6.sin6_scope_id;
}

bool op_net_is_loopback(const union op_net_address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

struct op_net_name op_net_host_name(const union op_net_address *address)
{
	struct op_net_name name;

	if (getnameinfo(&address->any, size_of(address), name.text, sizeof(name.text), NULL, 0,
			NI_NUMERICHOST))
		return (struct op_net_name){ "unknown" };
	return name;
}

struct op_net_name op_net_full_name(const union op_net_address *address)
{
	struct op_net_name host = op_net_host_name(address), name;
	bool v6 = address->any.sa_family == AF_INET6;

	snprintf(name.text, sizeof(name.text), "%s%.*s%s:%d", v6 ? "[" : "",
		 INET6_ADDRSTRLEN + IF_NAMESIZE, host.text, v6 ? "]" : "", op_net_port(address));
	return name;
}

int op_net_set(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

int op_net_local_address(int fd, union op_net_address *address)
{
	socklen_t size = sizeof(*address);

	return getsockname(fd, &address->any, &size);
}

int op_net_serve(union op_net_address *address, int type)
{
	int family = address->any.sa_family;
	op_auto_close int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool is_stream = type == SOCK_STREAM;

	if (fd < 0 || (family == AF_INET6 && op_net_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1)) ||
	    (is_stream && op_net_port(address) && op_net_set(fd, SOL_SOCKET, SO_REUSEADDR, 1)) ||
	    bind(fd, &address->any, size_of(address)) || (is_stream && listen(fd, BACKLOG)) ||
	    op_net_local_address(fd, address))
		return -1;
	return op_take_fd(&fd);
}

int op_net_watch_peer(int fd)
{
	if (op_net_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1) ||
	    op_net_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS) ||
	    op_net_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS))
		return -1;
	return op_net_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_SECONDS * 1000);
}

int op_net_patience(uint64_t deadline)
{
	uint64_t now = op_now();

	return deadline > now ? (int)OP_MIN((deadline - now) / OP_MILLISECOND + 1, INT_MAX) : 0;
}

int op_net_await(int fd, short events, uint64_t deadline)
{
	struct pollfd watched = { .fd = fd, .events = events };
	int ready;

	do
		ready = poll(&watched, 1, op_net_patience(deadline));
	while (ready < 0 && errno == EINTR);
	if (!ready)
		errno = ETIMEDOUT;
	return ready > 0 ? 0 : -1;
}

int op_net_send(int fd, const void *bytes, size_t size, uint64_t deadline)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = send(fd, (const char *)bytes + done, size - done,
				   MSG_DONTWAIT | MSG_NOSIGNAL);

		if (put >= 0)
			done += (size_t)put;
		else if (errno != EAGAIN || op_net_await(fd, POLLOUT, deadline))
			return -1;
	}
	return 0;
}

int op_net_receive(int fd, void *into, size_t size, uint64_t deadline)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = recv(fd, (char *)into + done, size - done, MSG_DONTWAIT);

		if (!got)
			errno = ECONNRESET;
		if (got > 0)
			done += (size_t)got;
		else if (errno != EAGAIN || op_net_await(fd, POLLIN, deadline))
			return -1;
	}
	return 0;
}

int op_net_connect(const union op_net_address *from, const union op_net_address *to, int type,
		   uint64_t deadline)
{
	op_auto_close int fd = socket(to->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int failure = 0;
	socklen_t size = sizeof(failure);

	if (fd < 0 || (from && bind(fd, &from->any, size_of(from))) ||
	    (type == SOCK_STREAM && op_net_watch_peer(fd)))
		return -1;
	if (connect(fd, &to->any, size_of(to)) &&
	    (errno != EINPROGRESS || op_net_await(fd, POLLOUT, deadline) ||
	     getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size)))
		return -1;
	errno = failure;
	return failure || fcntl(fd, F_SETFL, 0) ? -1 : op_take_fd(&fd);
}
