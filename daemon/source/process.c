// SPDX-License-Identifier: GPL-2.0-or-later
/* The recorder's side of the process source: it starts the sampler, and reads what that sends. */
#include "daemon/source/process.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "daemon/source/process_sampler.h"

#define ALARM_INTERVAL (100 * OP_MILLISECOND)

enum {
	READ_SIZE = 256 << 10,
	READS_AT_ONCE = 16,
	PATIENCE_MS = 30000
};

struct process_source {
	struct op_source base;
	struct op_source_config config;
	int socket, alarm;
	pid_t sampler;
	struct op_buf in;
	struct op_list notes;
	bool ended;
};

/* What the sampler says first, along with the command's channel. */
struct greeting {
	pid_t pid;
	struct op_error error;
};

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* The sampler and the recorder are one program, so what is sent needs no checking. */
static int take_record(struct process_source *source, struct op_record record, const uint8_t *extra,
		       struct op_queue *queue, struct op_error *error)
{
	struct op_user_stack user;

	if (record.type == OP_RECORD_MAP) {
		record.map.path = (const char *)extra;
	} else if (record.type == OP_RECORD_NOTE) {
		if (op_list_add(&source->notes, (const char *)extra))
			return op_fail_memory(error);
		record.note = source->notes.at[source->notes.len - 1];
	} else if (op_record_has_sample(&record) && record.sample.user) {
		memcpy(&user, extra, sizeof(user));
		user.copy = extra + sizeof(user);
		record.sample.user = &user;
	}
	return op_queue_push(queue, &record, error);
}

static int take_messages(struct process_source *source, struct op_queue *queue,
			 struct op_error *error)
{
	struct op_buf *in = &source->in;
	struct process_message message;
	size_t at = 0;
	int result = 0;

	while (!result && in->len - at >= sizeof(message)) {
		memcpy(&message, in->data + at, sizeof(message));
		if (in->len - at - sizeof(message) < message.size)
			break;
		at += sizeof(message);
		source->ended = message.last;
		if (!message.last)
			result = take_record(source, message.record, in->data + at, queue, error);
		at += message.size;
	}
	in->len -= at;
	if (at)
		memmove(in->data, in->data + at, in->len);
	return result;
}

static int process_collect(struct op_source *base, struct op_queue *queue, struct op_error *error)
{
	struct process_source *source = (struct process_source *)base;
	uint64_t expirations;

	if (read(source->alarm, &expirations, sizeof(expirations)) < 0 && errno != EAGAIN)
		return op_fail_errno(error, "cannot read the recorder's timer");
	for (int i = 0; i < READS_AT_ONCE && !source->ended; i++) {
		uint8_t *room = op_buf_reserve(&source->in, READ_SIZE);

		if (!room)
			return op_fail_memory(error);
		ssize_t size = recv(source->socket, room, READ_SIZE, MSG_DONTWAIT);

		if (size < 0 && errno == EAGAIN)
			break;
		if (size <= 0)
			return op_fail(error, EPIPE,
				       "the sampler was killed, or has run out of memory");
		source->in.len += (size_t)size;
		if (take_messages(source, queue, error))
			return -1;
	}
	if (source->ended)
		epoll_ctl(base->fd, EPOLL_CTL_DEL, source->socket, NULL);
	return 0;
}

/* As fork(), and each side has its end of the socket. */
static pid_t fork_sampler(struct process_source *source, struct op_error *error)
{
	struct epoll_event interest = { .events = EPOLLIN };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return op_fail_errno(error, "cannot start the sampler");
	source->sampler = epoll_ctl(source->base.fd, EPOLL_CTL_ADD, ends[0], &interest) ?: fork();
	source->socket = ends[!source->sampler];
	op_close(&ends[!!source->sampler]);
	if (!source->sampler) {
		sigset_t all;

		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
	}
	return source->sampler < 0 ? op_fail_errno(error, "cannot start the sampler")
				   : source->sampler;
}

static int launch_and_sample(struct process_source *source, char **argv,
			     const struct op_launch_state *state)
{
	struct greeting greeting = { 0 };
	struct op_launch launch = { 0 };
	union descriptor_space control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET,
						       SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &greeting, sizeof(greeting) },
				  .msg_iovlen = 1 };

	/* Orphans would otherwise cease to be descendants. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!op_launch_prepare(&launch, argv, state, &greeting.error)) {
		memcpy(CMSG_DATA(&control.header), &launch.channel, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	greeting.pid = launch.pid;
	if (sendmsg(source->socket, &message, MSG_NOSIGNAL) < 0 || !launch.pid)
		return 1;
	return process_sampler_run(&source->config, launch.pid, source->socket);
}

/* The sampler never reaps the command, but ends with it. The command is then our child. */
static int process_launch(struct op_source *base, struct op_launch *launch, char **argv,
			  const struct op_launch_state *state, struct op_error *error)
{
	struct process_source *source = (struct process_source *)base;
	union descriptor_space control;
	struct greeting greeting;
	struct msghdr message = { .msg_iov = &(struct iovec){ &greeting, sizeof(greeting) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (prctl(PR_SET_CHILD_SUBREAPER, 1))
		return op_fail_errno(error, "cannot become the reaper of %s", argv[0]);
	if (fork_sampler(source, error) < 0)
		return -1;
	if (!source->sampler)
		_exit(launch_and_sample(source, argv, state));
	if (recvmsg(source->socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof(greeting) ||
	    (greeting.pid && !message.msg_controllen))
		return op_fail(error, EPIPE, "the sampler could not start %s", argv[0]);
	if (!greeting.pid) {
		*error = greeting.error;
		return -1;
	}
	launch->pid = greeting.pid;
	memcpy(&launch->channel, CMSG_DATA(&control.header), sizeof(int));
	return 0;
}

static int process_start(struct op_source *base, pid_t child, struct op_queue *queue,
			 struct op_error *error)
{
	struct process_source *source = (struct process_source *)base;
	struct op_record note = {
		.type = OP_RECORD_NOTE,
		.note = "sampled through ptrace, which cannot see into the kernel. Time there is "
			"charged to the user code that made the system call or the page fault."
	};

	if (!child && fork_sampler(source, error) < 0)
		return -1;
	if (!source->sampler)
		_exit(process_sampler_run(&source->config, source->config.pid, source->socket));
	return op_queue_push(queue, &note, error);
}

static int process_stop(struct op_source *base, struct op_queue *queue, struct op_error *error)
{
	struct process_source *source = (struct process_source *)base;

	shutdown(source->socket, SHUT_WR);
	while (!source->ended) {
		if (!poll(&(struct pollfd){ source->socket, .events = POLLIN }, 1, PATIENCE_MS))
			return op_fail(error, ETIMEDOUT, "the sampler, process %d, does not answer",
				       source->sampler);
		if (process_collect(base, queue, error))
			return -1;
	}
	return 0;
}

/* A sampler that is still seeing a system call through outlives us. */
static void process_free(struct op_source *base)
{
	struct process_source *source = (struct process_source *)base;

	op_close(&source->socket);
	op_close(&source->alarm);
	op_close(&base->fd);
	if (source->sampler > 0)
		waitpid(source->sampler, NULL, WNOHANG);
	op_buf_free(&source->in);
	op_list_free(&source->notes);
	free(source);
}

static const struct op_source_ops process_ops = {
	.name = "ptrace",
	.launch = process_launch,
	.start = process_start,
	.collect = process_collect,
	.stop = process_stop,
	.free = process_free,
};

struct op_source *op_process_source_open(const struct op_source_config *config,
					 struct op_error *error)
{
	struct process_source *source = calloc(1, sizeof(*source));
	struct itimerspec often = { op_timespec(ALARM_INTERVAL), op_timespec(ALARM_INTERVAL) };
	struct epoll_event interest = { .events = EPOLLIN };

	if (!source) {
		(void)op_fail_memory(error);
		return NULL;
	}
	*source = (struct process_source){
		.base = { &process_ops, .fd = epoll_create1(EPOLL_CLOEXEC) },
		.config = *config,
		.socket = -1,
		.alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
	};
	if (config->unwind == OP_UNWIND_AUTO)
		source->config.unwind = OP_UNWIND_COPY;
	source->base.unwind = source->config.unwind;
	if (source->base.fd < 0 || source->alarm < 0 ||
	    timerfd_settime(source->alarm, 0, &often, NULL) ||
	    epoll_ctl(source->base.fd, EPOLL_CTL_ADD, source->alarm, &interest))
		op_error_set_errno(error, "cannot create the recorder's timer");
	else if (config->scope != OP_SCOPE_PROCESS || !process_check_target(config->pid, error))
		return &source->base;
	process_free(&source->base);
	return NULL;
}
