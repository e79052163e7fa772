// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "config.h"
#include "daemon/notify.h"
#include "daemon/pidfile.h"
#include "libop/base/file.h"

#define CLIENT_PATIENCE (5 * OP_SECOND)
#define CHECK_INTERVAL OP_SECOND

enum {
	MAX_CLIENTS = 16
};

/* Positions in the array that is polled. */
enum {
	SIGNALS,
	LISTENER,
	RECORDER,
	FIRST_CLIENT
};

struct client {
	int fd; /* -1 in a free slot */
	uint64_t deadline;
};

struct server {
	struct op_profiler profiler;
	int signals, listener;
	struct client clients[MAX_CLIENTS]; /* that have yet to send their request */
	struct stat socket;
	uint64_t next_check;
	bool ending;
	bool displaced;		 /* it has said that it waits for its directory */
	struct op_error failure; /* that ends it */
	int ender;		 /* the connection that asked for the end, or -1 */
};

static int watch_signals(void)
{
	static const int handled[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2 };
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	for (size_t i = 0; i < OP_COUNT(handled); i++)
		sigaddset(&set, handled[i]);
	if (sigprocmask(SIG_SETMASK, &set, NULL))
		return -1;
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool socket_in_place(const struct server *server)
{
	struct stat now;

	if (fstatat(server->profiler.dir.fd, OP_CONTROL_SOCKET, &now, AT_SYMLINK_NOFOLLOW))
		return errno != ENOENT;
	return now.st_ino == server->socket.st_ino;
}

static bool dir_in_place(const struct op_session_dir *dir)
{
	struct stat named, held;

	if (stat(dir->path, &named) || fstat(dir->fd, &held))
		return errno != ENOENT;
	return named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

static void stop_listening(struct server *server)
{
	int dir = server->profiler.dir.fd;

	if (server->listener >= 0) {
		op_pidfile_remove(dir);
		if (socket_in_place(server))
			unlinkat(dir, OP_CONTROL_SOCKET, 0);
	}
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		op_close(&server->clients[i].fd);
	op_close(&server->listener);
}

static int move_in(struct server *server, struct op_error *error)
{
	const struct op_session_dir *dir = &server->profiler.dir;

	if (op_profiler_take_dir(&server->profiler, error))
		return -1;
	/* This comes first, so that whoever finds the socket can tell if its daemon is dying. */
	if (op_pidfile_write(dir->fd))
		return op_fail_errno(error, "cannot write %s/lock", dir->path);
	server->listener = op_control_listen(dir->fd);
	if (server->listener >= 0 &&
	    !fstatat(dir->fd, OP_CONTROL_SOCKET, &server->socket, AT_SYMLINK_NOFOLLOW))
		return 0;
	op_error_set_errno(error, "cannot listen on %s/" OP_CONTROL_SOCKET, dir->path);
	op_pidfile_remove(dir->fd);
	op_close(&server->listener);
	return -1;
}

static int set_up(struct server *server, const struct op_profiler_config *config,
		  struct op_error *error)
{
	if (op_profiler_open(&server->profiler, config, error))
		return -1;
	server->signals = watch_signals();
	if (server->signals < 0)
		return op_fail_errno(error, "cannot watch for signals");
	if (move_in(server, error))
		return -1;
	op_profiler_log(&server->profiler, "oprofiled %s started, pid %d.", PACKAGE_VERSION,
			getpid());
	return config->starts ? op_profiler_handle(&server->profiler, OP_REQUEST_START, NULL, error)
			      : 0;
}

/* A service waits for another recorder to leave, and for room. Anything else ends it. */
static void move_back(struct server *server)
{
	struct op_profiler *profiler = &server->profiler;
	struct op_error error;

	if (!op_outage_is_quiet(&profiler->outage, &profiler->dir))
		return;
	if (!move_in(server, &error)) {
		op_profiler_log(profiler, "The session directory is back in use.");
		server->displaced = false;
		op_profiler_tend(profiler);
		return;
	}
	profiler->homeless = true;
	if (error.code != EBUSY && error.code != ENOSPC && error.code != EDQUOT) {
		/* Under systemd only the directory itself is writable, and a restart makes it. */
		op_error_set(&server->failure, error.code,
			     "cannot make %s again (%s), and leaves that to a restart",
			     profiler->config->session_dir, strerror(error.code));
		server->ending = true;
	} else if (!server->displaced) {
		op_profiler_log(profiler, "Waiting for the session directory: %s", error.message);
		server->displaced = true;
	}
}

static void tend(struct server *server)
{
	struct op_profiler *profiler = &server->profiler;
	bool service = profiler->config->foreground;

	if (profiler->homeless) {
		move_back(server);
	} else if (socket_in_place(server) && (!service || dir_in_place(&profiler->dir))) {
		op_profiler_tend(profiler);
	} else if (service) {
		op_profiler_lose_dir(profiler);
		stop_listening(server);
		op_outage_is_quiet(&profiler->outage, &profiler->dir);
	} else { /* out of opcontrol's reach, it would sample for ever */
		op_profiler_log(profiler, "The control socket has been removed.");
		server->ending = true;
	}
}

static void take_signals(struct server *server)
{
	struct signalfd_siginfo info;
	struct op_error error; /* the log has it */

	while (read(server->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGHUP)
			op_profiler_reopen(&server->profiler);
		else if (info.ssi_signo == SIGUSR1)
			op_profiler_handle(&server->profiler, OP_REQUEST_START, NULL, &error);
		else if (info.ssi_signo == SIGUSR2)
			op_profiler_handle(&server->profiler, OP_REQUEST_STOP, NULL, &error);
		else
			server->ending = true;
	}
}

/* Takes a free slot, or else that of the client which has been silent longest. */
static void take_client(struct server *server)
{
	struct client *slot = server->clients;
	int fd = op_control_accept(server->listener);

	if (fd < 0)
		return;
	for (size_t i = 1; i < MAX_CLIENTS && slot->fd >= 0; i++)
		if (server->clients[i].fd < 0 || server->clients[i].deadline < slot->deadline)
			slot = &server->clients[i];
	op_close(&slot->fd);
	*slot = (struct client){ fd, op_now() + CLIENT_PATIENCE };
}

static void answer(struct server *server, int connection, enum op_request_kind kind,
		   const char *name, struct op_reply *reply)
{
	if (!op_profiler_handle(&server->profiler, kind, name, &reply->error))
		reply->error = (struct op_error){ 0 };
	else if (!reply->error.code)
		reply->error.code = EIO;
	op_profiler_report(&server->profiler, reply);
	if (connection >= 0)
		op_control_reply(connection, reply);
}

static void serve(struct server *server, struct client *client, short events)
{
	op_auto_close int connection = op_take_fd(&client->fd);
	struct op_reply reply = { 0 };
	struct op_request request;

	/* A client that gave up has told its user so; a late reset would come as a surprise. */
	if (events & POLLHUP)
		return;
	if (!op_control_receive(connection, &request)) {
		op_error_set(&reply.error, EPROTO, "oprofiled cannot understand the request");
		op_control_reply(connection, &reply);
	} else if (request.kind == OP_REQUEST_SHUTDOWN) {
		server->ending = true;
		server->ender = op_take_fd(&connection);
	} else {
		answer(server, connection, request.kind, request.name, &reply);
	}
}

static void run_once(struct server *server)
{
	struct op_profiler *profiler = &server->profiler;
	struct pollfd fds[FIRST_CLIENT + MAX_CLIENTS] = {
		[SIGNALS] = { server->signals, POLLIN, 0 },
		[LISTENER] = { server->listener, POLLIN, 0 },
		[RECORDER] = { profiler->recorder ? op_recorder_fd(profiler->recorder) : -1, POLLIN,
			       0 },
	};

	for (size_t i = 0; i < MAX_CLIENTS; i++)
		fds[FIRST_CLIENT + i] = (struct pollfd){ server->clients[i].fd, POLLIN, 0 };
	if (poll(fds, OP_COUNT(fds), CHECK_INTERVAL / OP_MILLISECOND) < 0)
		return;
	uint64_t now = op_now();

	if (fds[RECORDER].revents)
		op_profiler_step(profiler);
	if (fds[SIGNALS].revents)
		take_signals(server);
	for (size_t i = 0; i < MAX_CLIENTS && !server->ending; i++) {
		if (fds[FIRST_CLIENT + i].revents)
			serve(server, &server->clients[i], fds[FIRST_CLIENT + i].revents);
		else if (now > server->clients[i].deadline)
			op_close(&server->clients[i].fd);
	}
	if (fds[LISTENER].revents)
		take_client(server);
	if (now < server->next_check || server->ending)
		return;
	server->next_check = now + CHECK_INTERVAL;
	tend(server);
}

static void tear_down(struct server *server)
{
	stop_listening(server);
	op_close(&server->signals);
	op_profiler_close(&server->profiler);
}

int op_server_run(const struct op_profiler_config *config, int starter, struct op_error *error)
{
	struct server server = { .signals = -1, .listener = -1, .ender = -1 };
	op_auto_close int channel = starter;
	struct op_reply reply = { 0 };

	for (size_t i = 0; i < MAX_CLIENTS; i++)
		server.clients[i].fd = -1;
	int failed = set_up(&server, config, error);

	if (failed)
		reply.error = *error;
	op_profiler_report(&server.profiler, &reply);
	if (failed)
		tear_down(&server);
	if (channel >= 0)
		op_control_reply(channel, &reply);
	op_close(&channel);
	if (failed)
		return -1;
	if (config->foreground)
		op_notify("READY=1");

	while (!server.ending)
		run_once(&server);
	if (config->foreground && !server.failure.code)
		op_notify("STOPPING=1");
	/* The connection stays open, so that its end tells the client of the exit. */
	answer(&server, server.ender, OP_REQUEST_SHUTDOWN, NULL, &reply);
	op_profiler_log(&server.profiler, "oprofiled stopped.");
	tear_down(&server);
	*error = server.failure.code ? server.failure : reply.error;
	return error->code ? -1 : 0;
}
