// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/client.h"

#include <poll.h>

#include "libop/base/clock.h"
#include "libop/base/socket.h"
#include "libop/base/text.h"
#include "libop/tracenet/head.h"
#include "libop/tracenet/relay.h"

#define ANSWER_PATIENCE (15 * OP_SECOND)
#define TRANSFER_PATIENCE (120 * OP_SECOND)
#define RECEIPT_PATIENCE (600 * OP_SECOND) /* the listener first writes the whole file */
#define PORT_PATIENCE (5 * OP_SECOND)

struct op_trace_client {
	struct op_net_terms terms;
	union op_net_address local, listener;
	int control;
	bool quiet;
	OP_VEC(int) sockets;
	struct op_net_relay *relay; /* over UDP */
	uint8_t answer[OP_NET_MAX_MESSAGE];
};

/* HOST:PORT, [IPV6]:PORT, or a port of this machine. */
static int find_listener(const char *address, struct op_net_addresses *found, uint16_t *port,
			 struct op_error *error)
{
	const char *colon = strrchr(address, ':');
	size_t length = colon ? (size_t)(colon - address) : 0;
	size_t brackets = length > 2 && address[0] == '[' && address[length - 1] == ']';
	op_auto_free char *host = strndup(address + brackets, length - 2 * brackets);
	uint64_t number;

	if (!op_parse_number(colon ? colon + 1 : address, UINT16_MAX, &number) || !number)
		return op_fail(error, EINVAL, "an address is HOST:PORT, with a port of 1 to 65535");
	*port = (uint16_t)number;
	return host ? op_net_resolve(found, *host ? host : "localhost", error)
		    : op_fail_memory(error);
}

static int call(struct op_trace_client *client, const char *address, struct op_error *error)
{
	OP_GUARD(op_net_addresses_free) struct op_net_addresses found = { 0 };
	uint16_t port;

	if (find_listener(address, &found, &port, error))
		return -1;
	errno = EAFNOSUPPORT;
	for (size_t i = 0; i < found.len && client->control < 0; i++) {
		client->listener = op_net_with_port(found.at[i], port);
		client->control = op_net_connect(NULL, &client->listener, SOCK_STREAM,
						 op_now() + ANSWER_PATIENCE);
	}
	if (client->control < 0 || op_net_local_address(client->control, &client->local)) {
		op_error_set_errno(error, "cannot connect");
		if (error->code == ECONNREFUSED && !op_net_is_loopback(&client->listener))
			op_error_append(error, "; \"optrace listen\" needs --bind for other hosts");
		return -1;
	}
	/* The listener takes pages only from the address that has called it. */
	client->local = op_net_with_port(client->local, 0);
	return 0;
}

static int say(const struct op_trace_client *client, const void *bytes, size_t size,
	       struct op_error *error)
{
	if (op_net_send(client->control, bytes, size, op_now() + TRANSFER_PATIENCE))
		return op_fail_errno(error, "the listener takes no more");
	return 0;
}

/* Sends the buffer and empties it. */
static int flush(const struct op_trace_client *client, struct op_buf *out, struct op_error *error)
{
	size_t size = out->len;

	out->len = 0;
	return out->failed ? op_fail_memory(error) : say(client, out->data, size, error);
}

static int hear(struct op_trace_client *client, const char *wanted, size_t size,
		struct op_error *error)
{
	if (op_net_receive(client->control, client->answer, size, op_now() + ANSWER_PATIENCE))
		return errno == ECONNRESET
			       ? op_fail(error, ECONNRESET,
					 "the listener hung up; it may have too many clients")
			       : op_fail_errno(error, "the listener does not answer");
	if (memcmp(client->answer, wanted, size) != 0)
		return op_fail(error, EPROTO,
			       "it does not speak version 3 of trace-cmd's protocol");
	return 0;
}

static int hear_message(struct op_trace_client *client, struct op_net_message *message,
			uint64_t patience, struct op_error *error)
{
	uint64_t deadline = op_now() + patience;

	/* The frame tells the size, once op_net_take() has found that within bounds. */
	for (size_t have = 0, need = OP_NET_FRAME_SIZE;;) {
		struct op_cursor input = op_cursor_over(client->answer, need);

		if (op_net_receive(client->control, client->answer + have, need - have, deadline))
			return op_fail_errno(error, "the listener does not answer");
		int taken = op_net_take(&input, message, error);

		if (taken)
			return taken < 0 ? -1 : 0;
		have = need;
		need = op_net_number(&input);
	}
}

static int agree(struct op_trace_client *client, uint16_t *ports, struct op_error *error)
{
	op_auto_buf struct op_buf out = { 0 };
	struct op_net_message answer;
	const char *reason;

	op_net_put_offer(&out, &client->terms);
	client->terms.extended = false;
	if (hear(client, OP_NET_GREETING, strlen(OP_NET_GREETING), error) ||
	    say(client, OP_NET_VERSION_WANTED, sizeof(OP_NET_VERSION_WANTED), error) ||
	    hear(client, OP_NET_VERSION_GRANTED, sizeof(OP_NET_VERSION_GRANTED), error) ||
	    say(client, OP_NET_MAGIC, sizeof(OP_NET_MAGIC), error) ||
	    hear(client, OP_NET_AGREED, strlen(OP_NET_AGREED), error) ||
	    flush(client, &out, error) || hear_message(client, &answer, ANSWER_PATIENCE, error))
		return -1;
	if (answer.command != OP_NET_RECEIPT)
		return op_net_read_ports(answer, &client->terms, ports, error);
	op_net_read_receipt(answer, &reason);
	return op_fail(error, EREMOTEIO, "the listener says: %s", reason);
}

static int send_head(const struct op_trace_client *client, const struct op_trace_offer *offer,
		     struct op_error *error)
{
	op_auto_buf struct op_buf head = { 0 }, out = { 0 };

	op_buf_put(&head, offer->head, offer->head_size);
	op_net_head_complete(&head, offer->cpus);
	if (head.failed)
		return op_fail_memory(error);
	for (struct op_cursor rest = op_cursor_over(head.data, head.len); rest.left;) {
		size_t size = OP_MIN(rest.left, (size_t)OP_NET_MAX_MESSAGE - OP_NET_FRAME_SIZE);

		op_net_put(&out, OP_NET_HEAD, op_cursor_take(&rest, size), size);
		if (!rest.left)
			op_net_put(&out, OP_NET_HEAD_END, NULL, 0);
		if (flush(client, &out, error))
			return -1;
	}
	return 0;
}

static int open_socket(const struct op_trace_client *client, uint16_t port)
{
	union op_net_address to = op_net_with_port(client->listener, port);
	int type = client->terms.tcp ? SOCK_STREAM : SOCK_DGRAM;

	/* trace-cmd names its ports before it listens on them. */
	for (uint64_t start = op_now();; op_sleep(10 * OP_MILLISECOND)) {
		int fd = op_net_connect(&client->local, &to, type, start + ANSWER_PATIENCE);

		if (fd >= 0 || errno != ECONNREFUSED || client->terms.extended ||
		    op_now() > start + PORT_PATIENCE)
			return fd;
	}
}

static int open_sockets(struct op_trace_client *client, const uint16_t *ports,
			struct op_error *error)
{
	for (unsigned cpu = 0; cpu < client->terms.cpus; cpu++) {
		int *fd = op_vec_add(&client->sockets);

		if (!fd)
			return op_fail_memory(error);
		*fd = open_socket(client, ports[cpu]);
		if (*fd < 0)
			return op_fail_errno(error, "cannot connect to port %d, for CPU %u",
					     ports[cpu], cpu);
	}
	if (client->terms.tcp)
		return 0;
	if (!client->terms.extended)
		op_warn("Over UDP, trace-cmd's listener cannot tell if pages are lost or out of "
			"order. -t sends them over TCP.");
	return op_net_relay_start(&client->relay, &client->terms, client->sockets.at, error);
}

/* A listener that has given up has said why, which tells more than a broken connection does. */
static bool hear_complaint(struct op_trace_client *client, struct op_error *error)
{
	struct op_net_message receipt;
	struct op_error ignored;
	const char *reason;

	if (client->control < 0 || !client->terms.extended ||
	    hear_message(client, &receipt, 0, &ignored))
		return false;
	op_net_read_receipt(receipt, &reason);
	op_error_set(error, EREMOTEIO, "the listener says: %s", reason);
	return true;
}

static int give_up(struct op_trace_client *client, const char *address, struct op_error *error)
{
	struct op_error cause = *error;

	hear_complaint(client, &cause);
	op_close(&client->control);
	return op_fail(error, cause.code, "cannot send the trace to %s: %s", address,
		       cause.message);
}

static int begin(struct op_trace_client *client, const struct op_trace_offer *offer,
		 struct op_error *error)
{
	uint16_t ports[OP_NET_MAX_CPUS] = { 0 };

	client->control = -1;
	client->quiet = offer->quiet;
	client->terms = (struct op_net_terms){
		.cpus = offer->cpus,
		.page_size = (uint32_t)OP_MIN(offer->page_size, UINT32_MAX),
		.tcp = offer->tcp,
		.extended = true,
	};
	if (op_net_check_terms(&client->terms, error) || call(client, offer->address, error) ||
	    agree(client, ports, error) || send_head(client, offer, error) ||
	    open_sockets(client, ports, error))
		return give_up(client, offer->address, error);
	return 0;
}

int op_trace_client_open(struct op_trace_client **client, const struct op_trace_offer *offer,
			 struct op_error *error)
{
	*client = calloc(1, sizeof(**client));
	return *client ? begin(*client, offer, error) : op_fail_memory(error);
}

int op_trace_client_socket(const struct op_trace_client *client, unsigned cpu)
{
	if (cpu >= client->sockets.len)
		return -1;
	return client->relay ? op_net_relay_inlet(client->relay, cpu) : client->sockets.at[cpu];
}

/* Waits until every stream has been read: trace-cmd stops reading a second after CLOSE. */
static int end_streams(const struct op_trace_client *client, struct op_error *error)
{
	uint64_t deadline = op_now() + TRANSFER_PATIENCE;
	char byte;

	op_vec_each(fd, &client->sockets)
		if (shutdown(*fd, SHUT_WR))
			return op_fail_errno(error, "the listener has not taken every page");
	op_vec_each(fd, &client->sockets)
		if (op_net_await(*fd, POLLIN, deadline) || recv(*fd, &byte, 1, MSG_DONTWAIT) < 0)
			return op_fail_errno(error, "the listener has not taken every page");
	return 0;
}

static int take_leave(struct op_trace_client *client, struct op_error *error)
{
	op_auto_buf struct op_buf tally = { 0 }, out = { 0 };
	struct op_net_message receipt;
	const char *text;

	if (client->relay ? op_net_relay_finish(client->relay, &tally, error)
			  : end_streams(client, error))
		return -1;
	if (!op_net_await(client->control, POLLIN, 0))
		return op_fail(error, ECONNRESET, "the listener hung up before the end");
	if (client->relay && client->terms.extended)
		op_net_put(&out, OP_NET_TALLY, tally.data, tally.len);
	op_net_put(&out, OP_NET_CLOSE, NULL, 0);
	if (flush(client, &out, error))
		return -1;
	if (!client->terms.extended)
		return 0;
	if (hear_message(client, &receipt, RECEIPT_PATIENCE, error))
		return -1;
	enum op_net_outcome outcome = op_net_read_receipt(receipt, &text);

	if (outcome == OP_NET_FAILED)
		return op_fail(error, EREMOTEIO, "the listener says: %s", text);
	if (outcome == OP_NET_GAPS)
		op_warn("WARNING: The listener says: %s.", text);
	else if (!client->quiet)
		op_warn("The listener says: %s.", text);
	return 0;
}

int op_trace_client_finish(struct op_trace_client *client, struct op_error *error)
{
	if (take_leave(client, error))
		return give_up(client, op_net_full_name(&client->listener).text, error);
	op_close(&client->control);
	return 0;
}

void op_trace_client_free(struct op_trace_client *client)
{
	struct op_error complaint;

	if (!client)
		return;
	op_net_relay_free(client->relay);
	if (hear_complaint(client, &complaint))
		op_warn("The trace was not sent in full; %s.", complaint.message);
	op_vec_each(fd, &client->sockets)
		op_close(fd);
	op_vec_free(&client->sockets);
	op_close(&client->control);
	free(client);
}
