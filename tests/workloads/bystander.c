// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: 0. A busy thread starts children, whose SIGCHLD is ignored, and this prints how
 * often another thread's epoll_wait() was cut. Usage: bystander CHILDREN [MICROSECONDS THAT EACH
 * SLEEPS]
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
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

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_create(&thread, NULL, stand_by, NULL);
	for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
		pid_t child = fork();

		if (!child)
			_exit(argc > 2 && usleep((useconds_t)atol(argv[2])));
		while (!waitpid(child, NULL, WNOHANG))
			for (volatile int i = 0; i < 20000; i++)
				;
	}
	printf("%d\n", cuts);
	return 0;
}
