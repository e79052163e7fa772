// SPDX-License-Identifier: GPL-2.0-or-later
/* The server's one thread: its socket, its signals and its table of connections. */
#include "config.h"
#include "pp/serve/serve.h"

#ifdef HAVE_MICROHTTPD

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "libop/base/clock.h"
#include "pp/serve/client.h"
#include "pp/serve/http.h"

enum {
	STEP_MILLISECONDS = 100,
	IDLE_SECONDS = 30,
	REQUEST_MEMORY = 32 << 10,
};

/* Connections that send nothing must not keep others out, so the oldest gives way. */
static struct pp_client *find_room(struct pp_server *server)
{
	struct pp_client *oldest = NULL;

	for (size_t i = 0; i < PP_MAX_CLIENTS; i++) {
		struct pp_client *client = &server->clients[i];

		if (client->stage == PP_STAGE_UNUSED)
			return client;
		if (client->stage == PP_STAGE_ASKING && (!oldest || client->since < oldest->since))
			oldest = client;
	}
	if (oldest) {
		pp_client_drop(oldest);
		*oldest->link = NULL;
	}
	return oldest;
}

static void note_connection(void *context, struct MHD_Connection *connection, void **own,
			    enum MHD_ConnectionNotificationCode code)
{
	struct pp_server *server = context;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		if (*own)
			pp_client_end(*own);
		return;
	}
	int fd = pp_http.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd;
	struct pp_client *client = find_room(server);

	if (!client) {
		shutdown(fd, SHUT_RDWR);
		return;
	}
	op_net_watch_peer(fd);
	*client = (struct pp_client){ server,	connection,	    own, fd, PP_STAGE_ASKING,
				      op_now(), .worker.output = -1 };
	*own = client;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      /* NOLINTNEXTLINE(readability-non-const-parameter) */
			      size_t *body_size, void **request)
{
	struct pp_client *client =
		pp_http.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	(void)context, (void)version, (void)body, (void)body_size, (void)request;
	return client && pp_client_handle(client, method, path) ? MHD_YES : MHD_NO;
}

static bool is_told_to_end(int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			return true;
	return false;
}

/* libmicrohttpd misses the end of a suspended connection, and one that follows half a request. */
static void await_events(struct pp_server *server, struct MHD_Daemon *daemon, int signals)
{
	struct pollfd watched[PP_MAX_CLIENTS + 2] = {
		[PP_MAX_CLIENTS] = { signals, POLLIN, 0 },
		{ pp_http.get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0 },
	};
	MHD_UNSIGNED_LONG_LONG wanted;
	int patience = -1;

	for (size_t i = 0; i < PP_MAX_CLIENTS; i++) {
		const struct pp_client *client = &server->clients[i];

		watched[i].fd = client->stage == PP_STAGE_ASKING || pp_client_is_suspended(client)
					? client->socket
					: -1;
		watched[i].events = POLLRDHUP;
		if (client->stage != PP_STAGE_UNUSED)
			patience = STEP_MILLISECONDS;
	}
	if (pp_http.get_timeout(daemon, &wanted))
		patience = (int)OP_MIN(wanted, STEP_MILLISECONDS);
	poll(watched, OP_COUNT(watched), patience);
	for (size_t i = 0; i < PP_MAX_CLIENTS; i++)
		if (watched[i].revents)
			pp_client_drop(&server->clients[i]);
}

static void run(struct pp_server *server, struct MHD_Daemon *daemon, int signals)
{
	while (!is_told_to_end(signals)) {
		pp_http.run(daemon);
		for (size_t i = 0; i < PP_MAX_CLIENTS; i++)
			pp_client_step(&server->clients[i]);
		/* It takes up the resumed connections. */
		pp_http.run(daemon);
		await_events(server, daemon, signals);
	}
	for (size_t i = 0; i < PP_MAX_CLIENTS; i++)
		if (pp_client_is_suspended(&server->clients[i]))
			pp_client_drop(&server->clients[i]);
	pp_http.run(daemon);
}

static int take_signals(void)
{
	sigset_t taken;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&taken);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGCHLD);
	sigprocmask(SIG_BLOCK, &taken, NULL);
	return signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void announce(const struct pp_server *server)
{
	if (!geteuid())
		op_warn("warning: the server reads untrusted binaries as root. Record with "
			"--group=NAME, and run it as an ordinary user of that group.");
	if (!*server->door.token)
		op_warn("note: every user of this machine can read these profiles, unless you give "
			"--token-file.");
	op_warn("Serving %s at http://%s/", server->service->request->session_dir,
		op_net_full_name(&server->door.address).text);
}

static int listen_and_run(struct pp_server *server, struct op_error *error)
{
	op_auto_close int signals = take_signals();
	int listener = signals < 0 ? -1 : op_net_serve(&server->door.address, SOCK_STREAM);

	if (listener < 0)
		return op_fail_errno(error, "cannot listen on %s",
				     op_net_full_name(&server->door.address).text);
	struct MHD_Daemon *daemon = pp_http.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, NULL,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION, note_connection,
		server, MHD_OPTION_CONNECTION_LIMIT, 2U * PP_MAX_CLIENTS,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_MEMORY, MHD_OPTION_END);

	if (!daemon)
		return op_fail_errno(error, "libmicrohttpd cannot start");
	announce(server);
	run(server, daemon, signals);
	pp_http.stop_daemon(daemon);
	return 0;
}

int pp_serve(const struct pp_service *service, struct op_error *error)
{
	op_auto_free struct pp_server *server = calloc(1, sizeof(*server));

	if (!server)
		return op_fail_memory(error);
	server->service = service;
	int result = pp_door_init(&server->door, &service->door, error)
			     ?: pp_http_load(error)
			     ?: listen_and_run(server, error);

	pp_door_free(&server->door);
	return result;
}

#else

int pp_serve(const struct pp_service *service, struct op_error *error)
{
	(void)service;
	return op_fail(
		error, ENOSYS,
		"this build lacks --serve. Install libmicrohttpd-dev, and configure and make "
		"again.");
}

#endif
