// SPDX-License-Identifier: GPL-2.0-or-later
/* The parts of `optrace listen`. The server starts a process for each client's session. */
#pragma once

#include "libop/base/socket.h"
#include "libop/base/text.h"
#include "libop/tracenet/dialog.h"
#include "libop/tracenet/ledger.h"

struct listen_config {
	int dir;
	const char *prefix; /* of the files' names */
	uint64_t max_clients, max_size, min_free, idle_seconds;
};

/* listen_log.c: op_warn() writes lines with the time, to standard error or to a file. */

/* `path` may be NULL. */
int listen_log_open(const char *path, struct op_error *error);
/* Says something on standard error too, if the log is elsewhere. */
void listen_log_announce(const char *message);
/* Puts a client's name before each further line. */
void listen_log_about(const union op_net_address *client);

/* listen_server.c */

struct listen_server {
	OP_VEC(int) sockets;
	struct op_buf names; /* of their addresses */
	bool is_public;
};

/* Without hosts it takes the loopback addresses. Port 0 is any that is free. */
int listen_server_open(struct listen_server *server, const struct op_list *hosts, uint16_t port,
		       struct op_error *error);
/* Blocks the signals that the server takes, so that none is fatal before it runs. */
void listen_server_hold_signals(void);
/* Serves until a signal ends it. It also returns in each session's process. */
int listen_server_run(struct listen_server *server, const struct listen_config *config,
		      struct op_error *error);
void listen_server_close(struct listen_server *server);

/* listen_session.c */

/* Takes one recording, and logs what became of it. It ends early once `stop` can be read. */
void listen_session(const struct listen_config *config, int control,
		    const union op_net_address *client, int stop);

/* listen_ports.c: the sockets on which the pages arrive. */

struct listen_port {
	int fd; /* -1 after the end of its stream */
	bool connected;
	uint32_t drops;	    /* of datagrams, by this machine's kernel */
	struct op_buf page; /* as much as has come of the stream's next page */
};

struct listen_ports {
	OP_VEC(struct listen_port) cpus;
	union op_net_address client;
	uint64_t received;  /* bytes from the client */
	uint64_t strangers; /* connections and datagrams from elsewhere */
};

/* Opens a port for each CPU at the local address of `control`, and fills in their numbers. */
int listen_ports_open(struct listen_ports *ports, int control, const struct op_net_terms *terms,
		      uint16_t *numbers, struct op_error *error);
/* Passes on some of what waits at a CPU's port. */
int listen_ports_read(struct listen_ports *ports, uint32_t cpu, struct op_net_ledger *ledger,
		      struct op_error *error);
bool listen_ports_have_ended(const struct listen_ports *ports);
/* Tells the ledger what is missing at the end. Returns whether a stream is unfinished. */
bool listen_ports_settle(struct listen_ports *ports, struct op_net_ledger *ledger);
void listen_ports_close(struct listen_ports *ports);

/* listen_file.c: the pages wait in a file without a name, and then become a trace.dat. */

struct listen_spool {
	const struct listen_config *config;
	int fd;
	size_t page_size;
	uint64_t size;
};

/* `config` and `page_size` must be set. */
int listen_spool_open(struct listen_spool *spool, struct op_error *error);
/* An op_net_store_fn, whose context is the spool. */
int listen_spool_add(void *context, const uint8_t *page, struct op_error *error);

struct listen_trace {
	const struct op_net_head *head;
	const struct op_net_ledger *ledger; /* settled */
	const union op_net_address *client;
	const char *remarks;
	bool partial;
};

/* Fills `name` with that of the new file. */
int listen_spool_save(const struct listen_spool *spool, const struct listen_trace *trace,
		      struct op_buf *name, struct op_error *error);
