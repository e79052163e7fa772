// SPDX-License-Identifier: GPL-2.0-or-later
/* One client, from its greeting to its file. Whatever ends it, the whole pages are saved. */
#include <inttypes.h>
#include <poll.h>

#include "libop/base/clock.h"
#include "utils/trace/listen.h"

/* From the connection to the offer, and to the end of the head; --idle can shorten them. */
#define OFFER_SECONDS UINT64_C(10)
#define HEAD_SECONDS UINT64_C(120)
/* Pages may trail the client's last message: each by a pause, and all by the longer time. */
#define DATAGRAM_PAUSE (300 * OP_MILLISECOND)
#define STREAM_PAUSE (10 * OP_SECOND)
#define TRAILING_TIME (120 * OP_SECOND)
#define REPLY_PATIENCE (10 * OP_SECOND)

enum {
	WATCH_STOP,
	WATCH_CONTROL,
	WATCH_PORTS,
};

struct session {
	const struct listen_config *config;
	int control, stop;
	struct op_net_dialog dialog;
	struct listen_ports ports;
	struct listen_spool spool;
	struct op_net_ledger ledger; /* it has lanes once pages are taken */
	uint64_t began, heard;
	bool cannot_store;
	struct pollfd watched[WATCH_PORTS + OP_NET_MAX_CPUS];
};

static void free_session(struct session *session)
{
	op_net_dialog_free(&session->dialog);
	listen_ports_close(&session->ports);
	op_close(&session->spool.fd);
	op_net_ledger_free(&session->ledger);
}

static int reply(struct session *session, struct op_error *error)
{
	struct op_buf *replies = &session->dialog.replies;
	size_t size = replies->len;

	replies->len = 0;
	if (replies->failed)
		return op_fail_memory(error);
	if (op_net_send(session->control, replies->data, size, op_now() + REPLY_PATIENCE))
		return op_fail_errno(error, "cannot answer the client");
	return 0;
}

static int accept_offer(struct session *session, struct op_error *error)
{
	const struct op_net_terms *terms = &session->dialog.terms;
	uint16_t numbers[OP_NET_MAX_CPUS];

	session->spool.page_size = terms->page_size;
	if (listen_spool_open(&session->spool, error) ||
	    listen_ports_open(&session->ports, session->control, terms, numbers, error))
		return -1;
	op_warn("Recording %" PRIu32 " CPU%s over %s.", terms->cpus, terms->cpus == 1 ? "" : "s",
		terms->tcp ? "TCP" : "UDP");
	op_net_put_ports(&session->dialog.replies, terms, numbers);
	return 0;
}

/* Does what the dialog's progress calls for. */
static int catch_up(struct session *session, struct op_error *error)
{
	const struct op_net_dialog *dialog = &session->dialog;

	if (dialog->stage >= OP_NET_AWAIT_HEAD && session->spool.fd < 0 &&
	    accept_offer(session, error))
		return -1;
	if (dialog->stage < OP_NET_AWAIT_CLOSE || session->ledger.lanes)
		return 0;
	session->ledger = (struct op_net_ledger){
		.terms = dialog->terms,
		.layout = dialog->head.layout,
		.store = listen_spool_add,
		.context = &session->spool,
	};
	return op_net_ledger_open(&session->ledger, error);
}

static int read_control(struct session *session, struct op_error *error)
{
	uint8_t bytes[8 * OP_NET_MAX_MESSAGE];
	ssize_t got = recv(session->control, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (got < 0)
		return errno == EAGAIN ? 0 : op_fail_errno(error, "the client vanished");
	if (!got)
		return op_fail(error, ECONNRESET, "the client hung up before the end");
	session->heard = op_now();
	int fed = op_net_dialog_feed(&session->dialog, bytes, (size_t)got, error);

	/* A sound head counts even if nonsense follows in the same bytes. */
	if (fed && session->dialog.stage < OP_NET_AWAIT_CLOSE)
		return -1;
	return catch_up(session, error) || fed ? -1 : reply(session, error);
}

static int read_ports(struct session *session, size_t cpus, struct op_error *error)
{
	uint64_t before = session->ports.received;

	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		if (session->watched[WATCH_PORTS + cpu].revents &&
		    listen_ports_read(&session->ports, cpu, &session->ledger, error)) {
			session->cannot_store = true;
			return -1;
		}
	}
	if (session->ports.received != before)
		session->heard = op_now();
	return 0;
}

/* Waits, and deals with what has come. Yields the number of ready descriptors, or -1. */
static int take_turn(struct session *session, int stop, int control, uint64_t deadline,
		     struct op_error *error)
{
	struct pollfd *watched = session->watched;
	size_t cpus = session->ledger.lanes ? session->ports.cpus.len : 0;

	watched[WATCH_STOP] = (struct pollfd){ .fd = stop, .events = POLLIN };
	watched[WATCH_CONTROL] = (struct pollfd){ .fd = control, .events = POLLIN };
	for (size_t cpu = 0; cpu < cpus; cpu++)
		watched[WATCH_PORTS + cpu] =
			(struct pollfd){ .fd = session->ports.cpus.at[cpu].fd, .events = POLLIN };
	int ready = poll(watched, WATCH_PORTS + cpus, op_net_patience(deadline));

	if (ready < 0)
		return errno == EINTR ? 1 : op_fail_errno(error, "cannot wait for the client");
	if (read_ports(session, cpus, error) ||
	    (watched[WATCH_CONTROL].revents && read_control(session, error)))
		return -1;
	if (watched[WATCH_STOP].revents)
		return op_fail(error, ECANCELED, "the listener was stopped");
	return ready;
}

static int converse(struct session *session, struct op_error *error)
{
	uint64_t idle = session->config->idle_seconds;

	if (op_net_watch_peer(session->control))
		return op_fail_errno(error, "cannot set up the connection");
	if (reply(session, error))
		return -1;
	while (session->dialog.stage != OP_NET_CLOSED) {
		enum op_net_stage stage = session->dialog.stage;
		bool recording = stage == OP_NET_AWAIT_CLOSE;
		uint64_t opening = stage == OP_NET_AWAIT_HEAD ? HEAD_SECONDS : OFFER_SECONDS;
		uint64_t seconds = recording ? idle : OP_MIN(idle, opening);
		uint64_t deadline =
			(recording ? session->heard : session->began) + seconds * OP_SECOND;

		if (op_now() >= deadline)
			return op_fail(error, ETIMEDOUT, "the client %s %" PRIu64 " s%s",
				       recording ? "was silent for" : "did not begin within",
				       seconds, recording ? ", the listener's --idle" : "");
		if (take_turn(session, session->stop, session->control, deadline, error) < 0)
			return -1;
	}
	return 0;
}

static bool has_everything(const struct session *session)
{
	const uint32_t *tally = session->dialog.tally;

	return listen_ports_have_ended(&session->ports) ||
	       (tally && op_net_ledger_meets(&session->ledger, tally));
}

/* Takes the pages that are on their way. A client that was cut off may go on sending for ever. */
static int take_trailing_pages(struct session *session, bool cut_off, struct op_error *error)
{
	uint64_t pause = session->dialog.terms.tcp && !cut_off ? STREAM_PAUSE : DATAGRAM_PAUSE;
	uint64_t end = op_now() + (cut_off ? OP_SECOND : TRAILING_TIME);

	for (session->heard = op_now(); !has_everything(session);) {
		int ready = take_turn(session, -1, -1, session->heard + pause, error);

		if (ready <= 0)
			return ready;
		if (op_now() >= end)
			return op_fail(error, ETIMEDOUT,
				       "pages kept coming after the client's end");
	}
	return 0;
}

/* Logs a line about the recording, and keeps it for the file. */
static void remark(struct op_buf *remarks, const char *line)
{
	op_warn("%s", line);
	op_buf_printf(remarks, "optrace listen: %s\n", line);
}

/* Returns the sums of the lanes. */
static struct op_net_lane remark_on_lanes(const struct op_net_ledger *ledger,
					  struct op_buf *remarks)
{
	struct op_net_lane sum = { 0 };
	char line[200];

	for (uint32_t cpu = 0; cpu < ledger->terms.cpus; cpu++) {
		const struct op_net_lane *lane = &ledger->lanes[cpu];

		sum.kept += lane->kept;
		sum.lost += lane->lost;
		snprintf(line, sizeof(line),
			 "CPU %" PRIu32 ": %" PRIu64 " pages kept, %" PRIu64
			 " lost or damaged, %" PRIu64 " out of order, %" PRIu64 " repeated.",
			 cpu, lane->kept, lane->lost, lane->reordered, lane->repeated);
		if (lane->lost || lane->reordered || lane->repeated)
			remark(remarks, line);
	}
	if (!ledger->terms.tcp && !ledger->terms.extended)
		remark(remarks, "trace-cmd does not number its datagrams, so any that were lost "
				"before they reached this machine left no mark. -t avoids that.");
	return sum;
}

/* `trouble` is what has cut the recording off, or NULL. */
static enum op_net_outcome save(struct session *session, const char *trouble,
				struct op_buf *verdict)
{
	struct op_net_ledger *ledger = &session->ledger;
	op_auto_buf struct op_buf remarks = { 0 }, name = { 0 };
	bool unfinished = listen_ports_settle(&session->ports, ledger);
	struct op_error error;

	op_net_ledger_settle(ledger, session->dialog.tally);
	for (uint32_t cpu = 0; trouble && cpu < ledger->terms.cpus; cpu++)
		ledger->lanes[cpu].ends_in_gap = true;
	if (!trouble && unfinished)
		trouble = "the client did not end every CPU's stream";
	if (trouble)
		op_buf_printf(&remarks, "optrace listen: The recording was cut off: %s.\n",
			      trouble);
	struct op_net_lane sum = remark_on_lanes(ledger, &remarks);
	struct listen_trace trace = {
		.head = &session->dialog.head,
		.ledger = ledger,
		.client = &session->ports.client,
		.remarks = op_buf_text(&remarks),
		.partial = trouble || sum.lost,
	};

	if (listen_spool_save(&session->spool, &trace, &name, &error)) {
		op_buf_printf(verdict, "Saved nothing: %s", error.message);
		return OP_NET_FAILED;
	}
	op_buf_printf(verdict, "Saved %" PRIu64 " page%s as %s", sum.kept, sum.kept == 1 ? "" : "s",
		      op_buf_text(&name));
	if (sum.lost)
		op_buf_printf(verdict, "; %" PRIu64 " more got lost or damaged", sum.lost);
	if (trouble)
		op_buf_printf(verdict, "; the recording was cut off: %s", trouble);
	return trouble ? OP_NET_FAILED : sum.lost ? OP_NET_GAPS : OP_NET_WHOLE;
}

void listen_session(const struct listen_config *config, int control,
		    const union op_net_address *client, int stop)
{
	OP_GUARD(free_session)
	struct session session = {
		.config = config,
		.control = control,
		.stop = stop,
		.ports.client = *client,
		.spool = { .config = config, .fd = -1 },
		.began = op_now(),
	};
	op_auto_buf struct op_buf verdict = { 0 };
	enum op_net_outcome outcome = OP_NET_FAILED;
	struct op_error error, later;

	listen_log_about(client);
	op_net_dialog_begin(&session.dialog);
	const char *trouble = converse(&session, &error) ? error.message : NULL;

	if (session.ledger.lanes) {
		if (!session.cannot_store && take_trailing_pages(&session, trouble, &later))
			trouble = trouble ?: later.message;
		outcome = save(&session, trouble, &verdict);
	} else {
		op_buf_printf(&verdict, "Saved nothing: %s", error.message);
	}
	if (session.ports.strangers)
		op_warn("Ignored %" PRIu64 " connections or datagrams from other addresses.",
			session.ports.strangers);
	op_warn("%s.", op_buf_text(&verdict));
	/* The ports close after this, so a client whose write fails finds the reason waiting. */
	if (session.dialog.terms.extended) {
		op_net_put_receipt(&session.dialog.replies, outcome, op_buf_text(&verdict));
		reply(&session, &later);
	}
}
