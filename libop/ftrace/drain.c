// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/drain.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "libop/base/file.h"

enum {
	PIPE_SIZE = 1 << 20,
	/* Buffers that never fill enough to wake their readers are emptied this often. */
	PATIENCE_MS = 200,
	READER_NICENESS = -10,
};

struct reader {
	struct op_drain *drain;
	int buffer, output, pipe[2];
	char *page;
	pthread_t thread;
	bool running;
	int failure; /* an errno value */
};

struct op_drain {
	size_t page_size;
	bool datagrams;
	int ending; /* an eventfd */
	atomic_bool ended, failed;
	OP_VEC(struct reader) readers;
};

/* Copies a page from the buffer or the pipe. Returns its size, 0 if there is none, or -1. */
static ssize_t copy_page(struct reader *reader, int from)
{
	size_t size = reader->drain->page_size;
	ssize_t got = read(from, reader->page, size);

	if (got <= 0) /* a CPU that has never been online has no buffer */
		return got == 0 || errno == EAGAIN || errno == ENODEV ? 0 : -1;
	memset(reader->page + got, 0, size - (size_t)got);
	return op_write_all(reader->output, reader->page, size) ? -1 : got;
}

/* Moves pages that are full. Returns their size, 0 if there are none, or -1. */
static ssize_t move_pages(struct reader *reader)
{
	ssize_t size = splice(reader->buffer, NULL, reader->pipe[1], NULL, PIPE_SIZE,
			      SPLICE_F_MOVE | SPLICE_F_NONBLOCK);

	if (size < 0)
		return errno == EAGAIN || errno == EINTR || errno == ENODEV ? 0 : -1;
	for (ssize_t left = size; left > 0;) {
		ssize_t moved = reader->drain->datagrams
					? copy_page(reader, reader->pipe[0])
					: splice(reader->pipe[0], NULL, reader->output, NULL,
						 (size_t)left, SPLICE_F_MOVE);

		if (moved < 0 && errno != EINTR)
			return -1;
		left -= OP_MAX(moved, 0);
	}
	return size;
}

static void give_up(struct reader *reader)
{
	reader->failure = errno;
	reader->drain->failed = true;
}

static void *follow(void *context)
{
	struct reader *reader = context;
	struct op_drain *drain = reader->drain;
	struct pollfd watched[] = { { drain->ending, POLLIN, 0 }, { reader->buffer, POLLIN, 0 } };

	setpriority(PRIO_PROCESS, (id_t)gettid(), READER_NICENESS);
	while (!drain->ended) {
		int ready = poll(watched, 2, PATIENCE_MS);
		ssize_t moved = move_pages(reader);

		if (moved < 0) {
			give_up(reader);
			break;
		}
		/* Some kernels wake us for less than a page, and all do for a missing buffer. */
		if (ready && !moved)
			poll(watched, 1, watched[1].revents & POLLERR ? PATIENCE_MS : 1);
	}
	return NULL;
}

static int open_reader(struct reader *reader, const struct op_ftrace_session *session, unsigned cpu,
		       struct op_error *error)
{
	char file[48];

	snprintf(file, sizeof(file), "per_cpu/cpu%u/trace_pipe_raw", cpu);
	reader->buffer = op_ftrace_open(session->instance, file, O_RDONLY | O_NONBLOCK, error);
	if (reader->buffer < 0)
		return -1;
	if (pipe2(reader->pipe, O_CLOEXEC))
		return op_fail_errno(error, "cannot make a pipe for CPU %u", cpu);
	fcntl(reader->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
	reader->page = malloc(session->page_size);
	return reader->page ? 0 : op_fail_memory(error);
}

int op_drain_open(struct op_drain **opened, const struct op_ftrace_session *session,
		  const int *outputs, bool datagrams, struct op_error *error)
{
	struct op_drain *drain = *opened = calloc(1, sizeof(*drain));

	if (!drain)
		return op_fail_memory(error);
	drain->page_size = session->page_size;
	drain->datagrams = datagrams;
	drain->ending = eventfd(0, EFD_CLOEXEC);
	if (drain->ending < 0)
		return op_fail_errno(error, "cannot make an eventfd");
	for (unsigned cpu = 0; cpu < session->cpus; cpu++) {
		struct reader reader = {
			.drain = drain, .buffer = -1, .output = outputs[cpu], .pipe = { -1, -1 }
		};

		if (op_vec_push(&drain->readers, reader))
			return op_fail_memory(error);
		if (open_reader(&drain->readers.at[cpu], session, cpu, error))
			return -1;
	}
	return 0;
}

int op_drain_start(struct op_drain *drain, struct op_error *error)
{
	op_vec_each(reader, &drain->readers) {
		errno = pthread_create(&reader->thread, NULL, follow, reader);
		if (errno)
			return op_fail_errno(error, "cannot start a thread");
		reader->running = true;
	}
	return 0;
}

bool op_drain_has_failed(const struct op_drain *drain)
{
	return drain->failed;
}

static void join_readers(struct op_drain *drain)
{
	drain->ended = true;
	eventfd_write(drain->ending, 1);
	op_vec_each(reader, &drain->readers) {
		if (reader->running)
			pthread_join(reader->thread, NULL);
		reader->running = false;
	}
}

/* The page that the kernel was still writing can only be read. */
static void empty(struct reader *reader)
{
	ssize_t moved;

	do
		moved = move_pages(reader) ?: copy_page(reader, reader->buffer);
	while (moved > 0);
	if (moved < 0)
		give_up(reader);
}

int op_drain_finish(struct op_drain *drain, struct op_error *error)
{
	join_readers(drain);
	op_vec_each(reader, &drain->readers) {
		if (!drain->failed)
			empty(reader);
		errno = reader->failure;
		if (errno)
			return op_fail_errno(error, "cannot %s the events of CPU %td",
					     drain->datagrams ? "send" : "write",
					     reader - drain->readers.at);
	}
	return 0;
}

void op_drain_free(struct op_drain *drain)
{
	if (!drain)
		return;
	join_readers(drain);
	op_vec_each(reader, &drain->readers) {
		op_close(&reader->buffer);
		op_close(&reader->pipe[0]);
		op_close(&reader->pipe[1]);
		free(reader->page);
	}
	op_vec_free(&drain->readers);
	op_close(&drain->ending);
	free(drain);
}
