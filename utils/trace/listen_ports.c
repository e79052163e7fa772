// SPDX-License-Identifier: GPL-2.0-or-later
/* The sockets on which a client's pages arrive, one for each of its CPUs. */
#include <linux/sock_diag.h>

#include "utils/trace/listen.h"

enum {
	/* The kernel's buffers for datagrams: of one CPU, and of all. */
	MAX_BUFFER = 8 << 20,
	ALL_BUFFERS = 64 << 20,
	MIN_BUFFER = 256 << 10,
	MAX_DATAGRAM = 65536,
};

static int prepare_for_datagrams(int fd, uint32_t cpus)
{
	int size = OP_MAX(OP_MIN(ALL_BUFFERS / (int)cpus, MAX_BUFFER), MIN_BUFFER);

	/* Only root can exceed net.core.rmem_max. The kernel doubles what it is asked for. */
	if (op_net_set(fd, SOL_SOCKET, SO_RCVBUFFORCE, size / 2))
		op_net_set(fd, SOL_SOCKET, SO_RCVBUF, size / 2);
	return op_net_set(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
}

int listen_ports_open(struct listen_ports *ports, int control, const struct op_net_terms *terms,
		      uint16_t *numbers, struct op_error *error)
{
	union op_net_address local;

	if (op_net_local_address(control, &local))
		return op_fail_errno(error, "cannot tell which address was called");
	for (uint32_t cpu = 0; cpu < terms->cpus; cpu++) {
		struct listen_port *port = op_vec_add(&ports->cpus);

		if (!port)
			return op_fail_memory(error);
		local = op_net_with_port(local, 0);
		port->fd = op_net_serve(&local, terms->tcp ? SOCK_STREAM : SOCK_DGRAM);
		if (port->fd < 0 || (!terms->tcp && prepare_for_datagrams(port->fd, terms->cpus)))
			return op_fail_errno(error, "cannot open a port for CPU %u", cpu);
		numbers[cpu] = op_net_port(&local);
	}
	return 0;
}

static bool is_client(struct listen_ports *ports, const union op_net_address *sender)
{
	bool same = op_net_same_host(sender, &ports->client);

	ports->strangers += !same;
	return same;
}

static int accept_stream(struct listen_ports *ports, struct listen_port *port,
			 struct op_error *error)
{
	union op_net_address sender = { 0 };
	socklen_t size = sizeof(sender);
	op_auto_close int fd = accept4(port->fd, &sender.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
		return op_fail_errno(error, "cannot accept a stream of pages");
	if (fd >= 0 && is_client(ports, &sender)) {
		op_close(&port->fd);
		port->fd = op_take_fd(&fd);
		port->connected = true;
	}
	return 0;
}

static int read_stream(struct listen_ports *ports, uint32_t cpu, struct op_net_ledger *ledger,
		       struct op_error *error)
{
	struct listen_port *port = &ports->cpus.at[cpu];
	size_t page_size = ledger->layout.page_size, wanted = page_size - port->page.len;
	uint8_t *place = op_buf_reserve(&port->page, wanted);

	if (!place)
		return op_fail_memory(error);
	ssize_t got = read(port->fd, place, wanted);

	if (got < 0 && errno == EAGAIN)
		return 0;
	if (got <= 0) {
		op_net_ledger_miss(ledger, cpu, got < 0 || port->page.len);
		op_close(&port->fd);
		return 0;
	}
	ports->received += (size_t)got;
	port->page.len = (port->page.len + (size_t)got) % page_size;
	if (!port->page.len && op_net_ledger_take(ledger, cpu, port->page.data, page_size, error))
		return -1;
	return 1;
}

static void count_drops(struct listen_ports *ports, uint32_t cpu, struct op_net_ledger *ledger,
			uint32_t total)
{
	op_net_ledger_miss(ledger, cpu, total - ports->cpus.at[cpu].drops);
	ports->cpus.at[cpu].drops = total;
}

static int read_datagram(struct listen_ports *ports, uint32_t cpu, struct op_net_ledger *ledger,
			 struct op_error *error)
{
	uint8_t bytes[MAX_DATAGRAM];
	union op_net_address sender = { 0 };
	uint32_t drops;
	_Alignas(struct cmsghdr) char extras[CMSG_SPACE(sizeof(drops))];
	struct msghdr message = {
		.msg_name = &sender,
		.msg_namelen = sizeof(sender),
		.msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
		.msg_iovlen = 1,
		.msg_control = extras,
		.msg_controllen = sizeof(extras),
	};
	ssize_t got = recvmsg(ports->cpus.at[cpu].fd, &message, 0);

	if (got < 0)
		return errno == EAGAIN ? 0 : op_fail_errno(error, "cannot receive a page");
	/* A datagram tells how many were dropped before it, which shows where the gap is. */
	const struct cmsghdr *extra = CMSG_FIRSTHDR(&message);

	if (extra && extra->cmsg_level == SOL_SOCKET && extra->cmsg_type == SO_RXQ_OVFL) {
		memcpy(&drops, CMSG_DATA(extra), sizeof(drops));
		count_drops(ports, cpu, ledger, drops);
	}
	if (!is_client(ports, &sender))
		return 1;
	ports->received += (size_t)got;
	return op_net_ledger_take(ledger, cpu, bytes, (size_t)got, error) ? -1 : 1;
}

int listen_ports_read(struct listen_ports *ports, uint32_t cpu, struct op_net_ledger *ledger,
		      struct op_error *error)
{
	enum {
		READS_PER_TURN = 32
	};
	int more = 1;

	if (ledger->terms.tcp && !ports->cpus.at[cpu].connected)
		return accept_stream(ports, &ports->cpus.at[cpu], error);
	for (int i = 0; i < READS_PER_TURN && more > 0; i++)
		more = (ledger->terms.tcp ? read_stream : read_datagram)(ports, cpu, ledger, error);
	return more < 0 ? -1 : 0;
}

bool listen_ports_have_ended(const struct listen_ports *ports)
{
	op_vec_each(port, &ports->cpus)
		if (port->fd >= 0)
			return false;
	return true;
}

bool listen_ports_settle(struct listen_ports *ports, struct op_net_ledger *ledger)
{
	for (uint32_t cpu = 0; cpu < ports->cpus.len; cpu++) {
		int fd = ports->cpus.at[cpu].fd;
		uint32_t memory[SK_MEMINFO_VARS] = { 0 };
		socklen_t size = sizeof(memory);

		if (ledger->terms.tcp)
			ledger->lanes[cpu].ends_in_gap |= fd >= 0;
		else if (!getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &size))
			count_drops(ports, cpu, ledger, memory[SK_MEMINFO_DROPS]);
	}
	return ledger->terms.tcp && !listen_ports_have_ended(ports);
}

void listen_ports_close(struct listen_ports *ports)
{
	op_vec_each(port, &ports->cpus) {
		op_close(&port->fd);
		op_buf_free(&port->page);
	}
	op_vec_free(&ports->cpus);
}
