// SPDX-License-Identifier: GPL-2.0-or-later
/* Addresses and sockets of the network. Failures without an op_error return -1 with errno. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdint.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

union op_net_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct op_net_addresses {
	union op_net_address *at;
	size_t len, cap;
};

struct op_net_name {
	char text[INET6_ADDRSTRLEN + IF_NAMESIZE + sizeof("[]:65535")];
};

/* Adds those addresses of a host that the list lacks. They have port 0. */
int op_net_resolve(struct op_net_addresses *list, const char *host, struct op_error *error);
void op_net_addresses_free(struct op_net_addresses *list);

uint16_t op_net_port(const union op_net_address *address);
union op_net_address op_net_with_port(union op_net_address address, uint16_t port);
bool op_net_same_host(const union op_net_address *a, const union op_net_address *b);
bool op_net_is_loopback(const union op_net_address *address);
/* In numbers: "127.0.0.1" and "127.0.0.1:80", or "::1" and "[::1]:80". */
struct op_net_name op_net_host_name(const union op_net_address *address);
struct op_net_name op_net_full_name(const union op_net_address *address);

int op_net_set(int fd, int level, int option, int value);
int op_net_local_address(int fd, union op_net_address *address);
/* A bound socket that does not block, and that listens if it is a stream. Port 0 is filled in. */
int op_net_serve(union op_net_address *address, int type);
/* Makes a TCP connection fail once its peer has not answered for two minutes. */
int op_net_watch_peer(int fd);

/* For poll(): the milliseconds until a time of op_now(). */
int op_net_patience(uint64_t deadline);
/* These fail with ETIMEDOUT at the deadline. An early end of the stream is ECONNRESET. */
int op_net_await(int fd, short events, uint64_t deadline);
int op_net_send(int fd, const void *bytes, size_t size, uint64_t deadline);
int op_net_receive(int fd, void *into, size_t size, uint64_t deadline);
/* A socket that blocks. `from` may be NULL. */
int op_net_connect(const union op_net_address *from, const union op_net_address *to, int type,
		   uint64_t deadline);
