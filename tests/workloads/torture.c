// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: nothing disturbs it. Each trial repeats calls that a stop or a signal would cut or
 * change, and prints "NAME ROUNDS DISTURBANCES". It has no rounds if the kernel lacks its calls.
 * Usage: torture MILLISECONDS [NAME...]
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (1 << 20)

static unsigned char pattern[SIZE], buffer[SIZE];
static long duration, deadline, rounds, disturbances;
static volatile sig_atomic_t handled;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool again(void)
{
	return (rounds < 2 || now() < deadline) && ++rounds;
}

#define EXPECT(condition)                                                                          \
	((condition) ? (void)0                                                                     \
		     : (void)(disturbances++ < 3 && fprintf(stderr, "not so: %s\n", #condition)))

static void count(int signal)
{
	(void)signal;
	handled++;
}

static void handle(int signal)
{
	sigaction(signal, &(struct sigaction){ .sa_handler = count }, NULL);
}

static sigset_t block(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return set;
}

/* A thread is sampled only if it has just been running, so each wait follows some work. */
static void work(void)
{
	for (long end = now() + 20000; now() < end;)
		;
}

static void sleeps(void)
{
	struct timespec brief = { 0, 20000 };

	while (again()) {
		work();
		long start = now();

		EXPECT(nanosleep(&brief, NULL) == 0 && now() - start >= brief.tv_nsec);
		work();
		EXPECT(ppoll(NULL, 0, &brief, NULL) == 0);
		EXPECT(rounds % 16 || poll(NULL, 0, 1) == 0);
	}
}

static void signal_waits(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	while (again()) {
		work();
		EXPECT(sigtimedwait(&all, NULL, &(struct timespec){ 0, 20000 }) < 0 &&
		       errno == EAGAIN);
		raise(SIGUSR1);
		EXPECT(sigwaitinfo(&all, NULL) == SIGUSR1);
	}
}

static void *echo(void *ends)
{
	for (char byte; read(((int *)ends)[1], &byte, 1) == 1;) {
		work();
		if (write(((int *)ends)[1], &byte, 1) != 1)
			break;
	}
	return NULL;
}

static void epoll_and_timeouts(void)
{
	int ends[2], epoll = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	pthread_t thread;
	char byte = 0;

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 100, 0 },
		   sizeof(struct timeval));
	epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
	pthread_create(&thread, NULL, echo, ends);
	while (again()) {
		EXPECT(write(ends[0], &byte, 1) == 1);
		EXPECT(rounds % 2 || epoll_wait(epoll, &event, 1, 100000) == 1);
		EXPECT(read(ends[0], &byte, 1) == 1);
	}
}

static void devices(void)
{
	int zero = open("/dev/zero", O_RDONLY), noise = open("/dev/urandom", O_RDONLY);
	struct iovec halves[] = { { buffer, SIZE / 2 }, { buffer + SIZE / 2, SIZE / 2 } };

	while (again()) {
		EXPECT(read(noise, buffer, SIZE / 16) == SIZE / 16);
		buffer[SIZE - 1] = 1;
		EXPECT(readv(zero, halves, 2) == SIZE && !buffer[SIZE - 1]);
		EXPECT(read(zero, buffer, SIZE) == SIZE);
	}
}

static void random_bytes(void)
{
	while (again())
		EXPECT(syscall(SYS_getrandom, buffer, SIZE / 16, 0) == SIZE / 16);
}

/* The reader checks that each byte comes once, and tells by its status. */
static pid_t start_reader(int ends[2], bool waits_for_all)
{
	pid_t reader = fork();

	if (reader) {
		close(ends[0]);
		return reader;
	}
	close(ends[1]);
	for (size_t at = 0;;) {
		ssize_t size = waits_for_all ? recv(ends[0], buffer, SIZE, MSG_WAITALL)
					     : read(ends[0], buffer, SIZE - at);

		if (size <= 0 || memcmp(buffer, pattern + at, (size_t)size) != 0 ||
		    (waits_for_all && size != SIZE))
			_exit(size || at);
		at = (at + (size_t)size) % SIZE;
	}
}

static void await_reader(pid_t reader, int fd)
{
	int status;

	close(fd);
	EXPECT(waitpid(reader, &status, 0) == reader && status == 0);
}

static struct iovec parts[] = { { pattern, 100000 },
				{ pattern, 0 },
				{ pattern + 100000, SIZE - 100000 } };

static void pipes(void)
{
	int ends[2];

	EXPECT(pipe(ends) == 0);
	pid_t reader = start_reader(ends, false);

	while (again()) {
		EXPECT(write(ends[1], pattern, SIZE) == SIZE);
		EXPECT(writev(ends[1], parts, 3) == SIZE);
	}
	await_reader(reader, ends[1]);
}

static void sockets(void)
{
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 3 };
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	pid_t reader = start_reader(ends, true);

	while (again()) {
		EXPECT(send(ends[1], pattern, SIZE, 0) == SIZE);
		EXPECT(sendmsg(ends[1], &message, 0) == SIZE);
	}
	await_reader(reader, ends[1]);
}

static void file_sends(void)
{
	int ends[2], file = memfd_create("pattern", 0);

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	EXPECT(write(file, pattern, SIZE) == SIZE);
	pid_t reader = start_reader(ends, false);

	while (again()) {
		off_t at = 0;

		EXPECT(sendfile(ends[1], file, &at, SIZE) == SIZE);
		while (at < SIZE && sendfile(ends[1], file, &at, (size_t)(SIZE - at)) > 0)
			;
	}
	await_reader(reader, ends[1]);
}

/* One of the two events is ready at once. */
static void asynchronous_events(void)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, 0), ready = eventfd(1, 0);
	struct iocb polls[2] = {
		{ .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (__u32)ready, .aio_buf = POLLIN },
		{ .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (__u32)timer, .aio_buf = POLLIN },
	};
	struct iocb *both[] = { polls, polls + 1 };
	struct io_event events[2];
	aio_context_t context = 0;

	if (syscall(SYS_io_setup, 2, &context))
		return;
	while (again() && !disturbances) {
		work();
		timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 20000 }, NULL);
		EXPECT(syscall(SYS_io_submit, context, 2, both) == 2);
		EXPECT(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2);
		EXPECT(events[0].obj != events[1].obj);
	}
}

/* What is short by nature must stay so. */
static void short_reads(void)
{
	int stream[2], packets[2];

	EXPECT(pipe(stream) == 0);
	socketpair(AF_UNIX, SOCK_DGRAM, 0, packets);
	while (again()) {
		EXPECT(write(stream[1], pattern, 100) == 100);
		EXPECT(read(stream[0], buffer, SIZE) == 100);
		EXPECT(send(packets[1], pattern, 100, 0) == 100);
		EXPECT(recv(packets[0], buffer, SIZE, MSG_WAITALL) == 100);
	}
}

/* Real signals must still cut calls, and each must arrive once. */
static void real_signals(void)
{
	struct itimerval soon = { .it_value.tv_usec = 30 };
	int epoll = epoll_create1(0);
	struct epoll_event event;
	sigset_t none;

	sigemptyset(&none);
	handle(SIGALRM);
	handle(SIGTRAP);
	block(SIGALRM);
	while (again()) {
		handled = 0;
		setitimer(ITIMER_REAL, &soon, NULL);
		EXPECT(epoll_pwait(epoll, &event, 1, 5000, &none) < 0 && errno == EINTR);
		raise(SIGTRAP);
		EXPECT(handled == 2);
	}
}

static void own_profiler(void)
{
	struct itimerval often = { { 0, 10000 }, { 0, 10000 } };
	long start = clock();

	handle(SIGPROF);
	setitimer(ITIMER_PROF, &often, NULL);
	while (again() || handled < 3)
		work();
	EXPECT(handled <= (clock() - start) / 5000 + 5);
	EXPECT(getitimer(ITIMER_PROF, &often) == 0 && often.it_interval.tv_usec == 10000);
}

/* SIGCHLD is ignored, so the children's ends must not wake the parent. */
static void children(void)
{
	int epoll = epoll_create1(0), status;
	struct epoll_event event;

	while (again()) {
		pid_t child = fork();

		if (!child) {
			work();
			_exit((int)(rounds % 100));
		}
		EXPECT(rounds % 2 || epoll_wait(epoll, &event, 1, 1) == 0);
		EXPECT(waitpid(-1, &status, WUNTRACED) == child && WIFEXITED(status) &&
		       WEXITSTATUS(status) == rounds % 100);
	}
}

static int bell[2];
static _Atomic long answers, last_answer;

static void *listen_for_bell(void *unused)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);
	char byte;

	epoll_ctl(epoll, EPOLL_CTL_ADD, bell[0], &event);
	for (;;) {
		sigset_t none;

		block(SIGUSR1);
		sigemptyset(&none);
		/* On arm64, the very same call would pass for the return from its last handler. */
		last_answer = epoll_pwait(epoll, &event, 1, 100000 + (int)answers, &none);
		if (last_answer > 0 && read(bell[0], &byte, 1) != 1)
			return unused;
		answers++;
	}
}

/* While the main thread is sampled, another is woken by what is meant for it, and by that alone. */
static void siblings(void)
{
	pthread_t thread;

	EXPECT(pipe(bell) == 0);
	handle(SIGUSR1);
	block(SIGUSR1);
	pthread_create(&thread, NULL, listen_for_bell, NULL);
	while (again()) {
		long before = answers;

		for (int i = 0; i < 100; i++)
			work();
		EXPECT(answers == before);
		handled = 0;
		EXPECT(rounds % 2 ? write(bell[1], "", 1) == 1 : !pthread_kill(thread, SIGUSR1));
		while (answers == before)
			sched_yield();
		EXPECT(last_answer == (rounds % 2 ? 1 : -1) && handled == !(rounds % 2));
	}
}

static void job_control(void)
{
	volatile long *progress =
		mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();
	int status;

	if (!child)
		for (;;)
			++*progress;
	while (again()) {
		kill(child, SIGSTOP);
		EXPECT(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) &&
		       WSTOPSIG(status) == SIGSTOP);
		long before = *progress;

		usleep(300);
		EXPECT(*progress == before);
		kill(child, SIGCONT);
		EXPECT(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
		while (*progress == before)
			usleep(100);
	}
	kill(child, SIGTERM);
	EXPECT(waitpid(child, &status, 0) == child && status == SIGTERM);
}

static const struct {
	const char *name;
	void (*run)(void);
} trials[] = {
	{ "sleeps", sleeps },
	{ "signal_waits", signal_waits },
	{ "epoll_and_timeouts", epoll_and_timeouts },
	{ "devices", devices },
	{ "random_bytes", random_bytes },
	{ "file_sends", file_sends },
	{ "pipes", pipes },
	{ "sockets", sockets },
	{ "asynchronous_events", asynchronous_events },
	{ "short_reads", short_reads },
	{ "real_signals", real_signals },
	{ "own_profiler", own_profiler },
	{ "children", children },
	{ "siblings", siblings },
	{ "job_control", job_control },
};

int main(int argc, char **argv)
{
	int failed = 0;

	duration = argc > 1 ? strtol(argv[1], NULL, 10) * 1000000 : 0;
	for (unsigned i = 0; i < SIZE; i++)
		pattern[i] = (unsigned char)(i * 2654435761U >> 24);
	prctl(PR_SET_TIMERSLACK, 1);
	for (size_t i = 0; i < sizeof(trials) / sizeof(*trials); i++) {
		bool wanted = argc < 3;
		int status;

		for (int word = 2; word < argc; word++)
			wanted |= strcmp(argv[word], trials[i].name) == 0;
		if (!wanted)
			continue;
		if (fork() == 0) {
			deadline = now() + duration;
			trials[i].run();
			printf("%s %ld %ld\n", trials[i].name, rounds, disturbances);
			return disturbances != 0;
		}
		failed |= wait(&status) < 0 || status;
	}
	return failed;
}
