// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/relay.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "libop/base/clock.h"
#include "libop/base/socket.h"

/* At most 64 MB/s, in bursts that fit a socket's usual buffer several times. */
#define BURST_SIZE 32768
#define BURST_PERIOD (500 * OP_MICROSECOND)
#define SEND_PATIENCE (30 * OP_SECOND)

struct channel {
	int inlet, outlet;
	uint32_t sent;
};

struct op_net_relay {
	struct op_net_terms terms;
	const int *sockets;
	OP_VEC(struct channel) channels;
	struct pollfd *watched;
	pthread_t thread;
	bool running, failed;
	struct op_error error;
	uint64_t burst_start, burst_size;
	uint8_t datagram[OP_NET_MAX_UDP_PAGE + OP_NET_NUMBER_SIZE];
};

static void pace(struct op_net_relay *relay)
{
	if (relay->burst_size >= BURST_SIZE) {
		uint64_t spent = op_now() - relay->burst_start;

		if (spent < BURST_PERIOD)
			op_sleep(BURST_PERIOD - spent);
		relay->burst_start = op_now();
		relay->burst_size = 0;
	}
	relay->burst_size += relay->terms.page_size;
}

/* Yields 1 after a page, 0 at the channel's end, or -1. */
static int forward(struct op_net_relay *relay, uint32_t cpu)
{
	struct channel *channel = &relay->channels.at[cpu];
	size_t size = relay->terms.page_size;
	ssize_t got = recv(channel->outlet, relay->datagram, size, MSG_TRUNC);
	uint32_t number = htonl(channel->sent);

	if (got <= 0)
		return got ? op_fail_errno(&relay->error, "cannot take a page") : 0;
	if ((size_t)got != size)
		return op_fail(&relay->error, EMSGSIZE, "a write of %zd bytes is not one page",
			       got);
	if (relay->terms.extended) {
		memcpy(relay->datagram + size, &number, sizeof(number));
		size += sizeof(number);
	}
	pace(relay);
	if (op_net_send(relay->sockets[cpu], relay->datagram, size, op_now() + SEND_PATIENCE))
		return op_fail_errno(&relay->error, "cannot send a page of CPU %" PRIu32, cpu);
	channel->sent++;
	return 1;
}

static int forward_all(struct op_net_relay *relay)
{
	for (uint32_t open = relay->terms.cpus; open;) {
		if (poll(relay->watched, relay->terms.cpus, -1) < 0) {
			if (errno == EINTR)
				continue;
			return op_fail_errno(&relay->error, "cannot wait for pages");
		}
		for (uint32_t cpu = 0; cpu < relay->terms.cpus; cpu++) {
			int result = relay->watched[cpu].revents ? forward(relay, cpu) : 1;

			if (result < 0)
				return -1;
			if (!result) {
				relay->watched[cpu].fd = -1;
				open--;
			}
		}
	}
	return 0;
}

static void *run(void *context)
{
	struct op_net_relay *relay = context;

	relay->failed = forward_all(relay);
	/* A writer that waits for room wakes only when there is some. */
	op_vec_each(channel, &relay->channels) {
		shutdown(channel->outlet, SHUT_RDWR);
		while (recv(channel->outlet, relay->datagram, 1, MSG_DONTWAIT) > 0)
			continue;
	}
	return NULL;
}

int op_net_relay_start(struct op_net_relay **started, const struct op_net_terms *terms,
		       const int *sockets, struct op_error *error)
{
	struct op_net_relay *relay = *started = calloc(1, sizeof(*relay));
	sigset_t all, old;

	if (!relay || !(relay->watched = calloc(terms->cpus, sizeof(*relay->watched))))
		return op_fail_memory(error);
	relay->terms = *terms;
	relay->sockets = sockets;
	for (uint32_t cpu = 0; cpu < terms->cpus; cpu++) {
		struct channel *channel = op_vec_add(&relay->channels);
		int pair[2] = { -1, -1 };

		if (!channel)
			return op_fail_memory(error);
		int failed = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);

		*channel = (struct channel){ .inlet = pair[0], .outlet = pair[1] };
		if (failed)
			return op_fail_errno(error, "cannot make a socket");
		relay->watched[cpu] = (struct pollfd){ .fd = channel->outlet, .events = POLLIN };
	}
	/* Signals are the recorder's business. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errno = pthread_create(&relay->thread, NULL, run, relay);
	relay->running = !errno;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return relay->running ? 0 : op_fail_errno(error, "cannot start a thread");
}

int op_net_relay_inlet(const struct op_net_relay *relay, uint32_t cpu)
{
	return relay->channels.at[cpu].inlet;
}

static void stop(struct op_net_relay *relay)
{
	if (!relay->running)
		return;
	op_vec_each(channel, &relay->channels)
		shutdown(channel->inlet, SHUT_WR);
	pthread_join(relay->thread, NULL);
	relay->running = false;
}

int op_net_relay_finish(struct op_net_relay *relay, struct op_buf *tally, struct op_error *error)
{
	stop(relay);
	if (relay->failed) {
		*error = relay->error;
		return -1;
	}
	op_vec_each(channel, &relay->channels)
		op_net_put_number(tally, channel->sent);
	return tally->failed ? op_fail_memory(error) : 0;
}

void op_net_relay_free(struct op_net_relay *relay)
{
	if (!relay)
		return;
	stop(relay);
	op_vec_each(channel, &relay->channels) {
		op_close(&channel->inlet);
		op_close(&channel->outlet);
	}
	op_vec_free(&relay->channels);
	free(relay->watched);
	free(relay);
}
