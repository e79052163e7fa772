// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: no wait is cut or ends early. The main thread is busy and gets signals that it
 * ignores, while other threads wait. Each of those prints "NAME WAITS CUT EARLY MEAN_LATENESS_US".
 * Usage: bystander children|nappers|winch SIGNALS TIMEOUT_MS [NAME...]
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long timeout_ms;

static long now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Each tells whether its time has run out. */
static bool on_epoll(void)
{
	static int epoll;
	struct epoll_event event;

	epoll = epoll ?: epoll_create1(0);
	return epoll_wait(epoll, &event, 1, (int)timeout_ms) == 0;
}

static bool on_signal(void)
{
	struct timespec time = { timeout_ms / 1000, timeout_ms % 1000 * 1000000 };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	return sigtimedwait(&set, NULL, &time) < 0 && errno == EAGAIN;
}

static bool on_socket(void)
{
	static int ends[2];
	struct timeval time = { timeout_ms / 1000, timeout_ms % 1000 * 1000 };
	char byte;

	if (!ends[0] && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time));
	return read(ends[0], &byte, 1) < 0 && errno == EAGAIN;
}

static struct waiter {
	const char *name;
	bool (*wait)(void);
	long precision_us; /* a socket's timeout is counted in the kernel's ticks */
	bool wanted;
	_Atomic long waits, cut, early, lateness;
} waiters[] = { { .name = "epoll", on_epoll },
		{ .name = "signal", on_signal },
		{ .name = "socket", on_socket, 10000 } };

static void *stand_by(void *context)
{
	for (struct waiter *waiter = context;;) {
		long due = now_us() + timeout_ms * 1000;

		if (!waiter->wait()) {
			waiter->cut++;
			continue;
		}
		waiter->early += now_us() < due - waiter->precision_us;
		waiter->lateness += now_us() - due;
		waiter->waits++;
	}
	return NULL;
}

static void work_until_end(pid_t child)
{
	while (!waitpid(child, NULL, WNOHANG))
		for (volatile int i = 0; i < 20000; i++)
			;
}

static void get_signals(const char *kind, long count)
{
	bool from_one = strcmp(kind, "winch") == 0;

	for (long left = from_one ? 1 : count; left > 0; left--) {
		pid_t child = fork();

		if (child) {
			work_until_end(child);
			continue;
		}
		while (from_one && count-- && !kill(getppid(), SIGWINCH))
			usleep(300);
		_exit(strcmp(kind, "nappers") == 0 && usleep(1500));
	}
}

int main(int argc, char **argv)
{
	struct waiter *end = waiters + sizeof(waiters) / sizeof(*waiters);
	pthread_t thread;

	if (argc < 4)
		return 2;
	timeout_ms = strtol(argv[3], NULL, 10);
	for (struct waiter *waiter = waiters; waiter < end; waiter++) {
		waiter->wanted = argc == 4;
		for (int word = 4; word < argc; word++)
			waiter->wanted |= strcmp(argv[word], waiter->name) == 0;
		if (waiter->wanted)
			pthread_create(&thread, NULL, stand_by, waiter);
	}
	usleep(20000);
	get_signals(argv[1], strtol(argv[2], NULL, 10));
	for (struct waiter *waiter = waiters; waiter < end; waiter++)
		if (waiter->wanted)
			printf("%s %ld %ld %ld %ld\n", waiter->name, waiter->waits, waiter->cut,
			       waiter->early, waiter->lateness / (waiter->waits ?: 1));
	return 0;
}
