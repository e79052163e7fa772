// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "config.h"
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
	int ender; /* the connection that asked for the end, or -1 */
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

static int set_up(struct server *server, const struct op_profiler_config *config,
		  struct op_error *error)
{
	const struct op_session_dir *dir = &server->profiler.dir;

	if (op_profiler_open(&server->profiler, config, error) ||
	    op_pidfile_clear_stale(dir->fd, dir->path, error))
		return -1;
	server->signals = watch_signals();
	if (server->signals < 0)
		return op_fail_errno(error, "cannot watch for signals");
	server->listener = op_control_listen(dir->fd);
	if (server->listener < 0 ||
	    fstatat(dir->fd, OP_CONTROL_SOCKET, &server->socket, AT_SYMLINK_NOFOLLOW))
		return op_fail_errno(error, "cannot listen on %s/" OP_CONTROL_SOCKET, dir->path);
	if (op_pidfile_write(dir->fd))
		return op_fail_errno(error, "cannot write %s/lock", dir->path);
	op_profiler_log(&server->profiler, "oprofiled %s started, pid %d.", PACKAGE_VERSION,
			getpid());
	return 0;
}

static bool socket_in_place(const struct server *server)
{
	struct stat now;

	if (fstatat(server->profiler.dir.fd, OP_CONTROL_SOCKET, &now, AT_SYMLINK_NOFOLLOW))
		return errno != ENOENT;
	return now.st_ino == server->socket.st_ino;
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
	if (now < server->next_check)
		return;
	server->next_check = now + CHECK_INTERVAL;
	/* Out of opcontrol's reach, as when the directory is deleted, it would sample for ever. */
	if (!socket_in_place(server)) {
		op_profiler_log(profiler, "The control socket has been removed.");
		server->ending = true;
	}
}

static void tear_down(struct server *server)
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
	op_close(&server->signals);
	op_profiler_close(&server->profiler);
}

int op_server_run(const struct op_profiler_config *config, int starter)
{
	struct server server = { .signals = -1, .listener = -1, .ender = -1 };
	struct op_reply reply = { 0 };

	for (size_t i = 0; i < MAX_CLIENTS; i++)
		server.clients[i].fd = -1;
	if (set_up(&server, config, &reply.error)) {
		op_profiler_report(&server.profiler, &reply);
		tear_down(&server);
		op_control_reply(starter, &reply);
		op_close(&starter);
		return -1;
	}
	reply.error.code = 0;
	op_profiler_report(&server.profiler, &reply);
	op_control_reply(starter, &reply);
	op_close(&starter);

	while (!server.ending)
		run_once(&server);
	/* The connection stays open, so that its end tells the client of the exit. */
	answer(&server, server.ender, OP_REQUEST_SHUTDOWN, NULL, &reply);
	op_profiler_log(&server.profiler, "oprofiled stopped.");
	tear_down(&server);
	return reply.error.code ? -1 : 0;
}
