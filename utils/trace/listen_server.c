// SPDX-License-Identifier: GPL-2.0-or-later
/* Accepts clients. Each gets a process, so that none can stall or bring down the others. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "libop/base/clock.h"
#include "utils/trace/listen.h"

struct loop {
	struct listen_server *server;
	const struct listen_config *config;
	int signals;
	OP_VEC(struct pollfd) watched; /* the signals, and then the sockets */
	OP_VEC(pid_t) sessions;
	bool stopping, said_full, in_session;
};

static int bind_address(struct listen_server *server, union op_net_address address, uint16_t *port,
			bool optional, struct op_error *error)
{
	address = op_net_with_port(address, *port);
	op_auto_close int fd = op_net_serve(&address, SOCK_STREAM);

	if (fd < 0 && optional && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
		return 0;
	if (fd < 0) {
		int cause = errno;

		return op_fail(error, cause, "cannot listen on %s: %s",
			       op_net_full_name(&address).text, strerror(cause));
	}
	if (op_vec_push(&server->sockets, fd))
		return op_fail_memory(error);
	op_take_fd(&fd);
	*port = op_net_port(&address);
	server->is_public |= !op_net_is_loopback(&address);
	op_buf_printf(&server->names, "%s%s", server->names.len ? " and " : "",
		      op_net_full_name(&address).text);
	return 0;
}

int listen_server_open(struct listen_server *server, const struct op_list *hosts, uint16_t port,
		       struct op_error *error)
{
	OP_GUARD(op_net_addresses_free) struct op_net_addresses addresses = { 0 };

	/* Both, since trace-cmd sends datagrams to the first address of "localhost" in any case. */
	if (!hosts->len && (op_net_resolve(&addresses, "127.0.0.1", error) ||
			    op_net_resolve(&addresses, "::1", error)))
		return -1;
	op_vec_each(host, hosts)
		if (op_net_resolve(&addresses, *host, error))
			return -1;
	op_vec_each(address, &addresses)
		if (bind_address(server, *address, &port, !hosts->len && server->sockets.len,
				 error))
			return -1;
	return 0;
}

void listen_server_close(struct listen_server *server)
{
	op_vec_each(fd, &server->sockets)
		op_close(fd);
	op_vec_free(&server->sockets);
	op_buf_free(&server->names);
}

static sigset_t taken_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* A blocked signal arrives even if nohup has had it ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

void listen_server_hold_signals(void)
{
	sigset_t set = taken_signals();

	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static void reap(struct loop *loop, int flags)
{
	for (size_t i = loop->sessions.len; i--;) {
		pid_t pid = loop->sessions.at[i];
		int status = 0;

		if (!waitpid(pid, &status, flags))
			continue;
		if (status)
			op_warn("The process %d of a client ended with %s %d.", pid,
				WIFSIGNALED(status) ? "signal" : "status",
				WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
		loop->sessions.at[i] = loop->sessions.at[--loop->sessions.len];
		loop->said_full = false;
	}
}

static void take_signals(struct loop *loop)
{
	struct signalfd_siginfo info;

	while (read(loop->signals, &info, sizeof(info)) == sizeof(info))
		loop->stopping |= info.ssi_signo != SIGCHLD;
	reap(loop, WNOHANG);
}

static void become_session(struct loop *loop, pid_t server, int control,
			   const union op_net_address *client)
{
	loop->in_session = true;
	listen_server_close(loop->server);
	/* If the server is killed, the session still saves what it has. */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() == server)
		listen_session(loop->config, control, client, loop->signals);
}

static void admit(struct loop *loop, int socket)
{
	union op_net_address client = { 0 };
	socklen_t size = sizeof(client);
	op_auto_close int control = accept4(socket, &client.any, &size, SOCK_CLOEXEC);
	pid_t server = getpid();

	if (control < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED) {
			op_warn("Cannot accept a client: %s.", strerror(errno));
			op_sleep(OP_SECOND);
		}
		return;
	}
	if (loop->sessions.len >= loop->config->max_clients) {
		if (!loop->said_full)
			op_warn("Turning away %s and any others while there are %zu clients; see "
				"--max-clients.",
				op_net_full_name(&client).text, loop->sessions.len);
		loop->said_full = true;
		return;
	}
	pid_t *session = op_vec_add(&loop->sessions);

	if (!session || (*session = fork()) < 0) {
		op_warn("Cannot start a process for a client: %s.", strerror(errno));
		loop->sessions.len -= session != NULL;
	} else if (!*session) {
		become_session(loop, server, control, &client);
	}
}

static int serve(struct loop *loop, struct op_error *error)
{
	while (!loop->stopping && !loop->in_session) {
		if (poll(loop->watched.at, loop->watched.len, -1) < 0 && errno != EINTR)
			return op_fail_errno(error, "cannot wait for clients");
		take_signals(loop);
		for (size_t i = 1; i < loop->watched.len && !loop->stopping && !loop->in_session;
		     i++)
			if (loop->watched.at[i].revents)
				admit(loop, loop->watched.at[i].fd);
	}
	return 0;
}

static int watch(struct loop *loop, int fd, struct op_error *error)
{
	struct pollfd entry = { .fd = fd, .events = POLLIN };

	return op_vec_push(&loop->watched, entry) ? op_fail_memory(error) : 0;
}

static void free_loop(struct loop *loop)
{
	op_close(&loop->signals);
	op_vec_free(&loop->watched);
	op_vec_free(&loop->sessions);
}

int listen_server_run(struct listen_server *server, const struct listen_config *config,
		      struct op_error *error)
{
	sigset_t set = taken_signals();
	OP_GUARD(free_loop)
	struct loop loop = {
		.server = server,
		.config = config,
		.signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
	};

	if (loop.signals < 0)
		return op_fail_errno(error, "cannot wait for signals");
	if (watch(&loop, loop.signals, error))
		return -1;
	op_vec_each(fd, &server->sockets)
		if (watch(&loop, *fd, error))
			return -1;
	int result = serve(&loop, error);

	if (loop.in_session)
		return 0;
	listen_server_close(server);
	op_vec_each(session, &loop.sessions)
		kill(*session, SIGTERM);
	reap(&loop, 0);
	op_warn("Stopped.");
	return result;
}
