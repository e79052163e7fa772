// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: 0. The main thread is busy and gets signals that it ignores, and this prints how
 * often another thread's epoll_wait() was cut. They are the SIGCHLD of children that end at once or
 * after a nap, or SIGWINCH. Usage: bystander children|nappers|winch SIGNALS
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic int cuts;

static void *stand_by(void *unused)
{
	struct epoll_event event;

	for (int epoll = epoll_create1(0); epoll_wait(epoll, &event, 1, -1) < 0;)
		cuts++;
	return unused;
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
	pthread_t thread;

	if (argc != 3)
		return 2;
	pthread_create(&thread, NULL, stand_by, NULL);
	get_signals(argv[1], strtol(argv[2], NULL, 10));
	printf("%d\n", cuts);
	return 0;
}
