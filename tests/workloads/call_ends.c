// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: call_ends HOW
 * crash and kill end within outer() and inner(); wait prints its PID and stays there. serve makes
 * calls for each line that it reads, and answers it. nap sleeps 20 ms among brief calls. deep and
 * threads take a number.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "call.h"

static int *volatile nowhere;
static pthread_barrier_t barrier;

TRACED void brief(void)
{
	AFTER();
}

TRACED void old_work(void)
{
	AFTER();
}

TRACED void nap(void)
{
	brief();
	usleep(20000);
	brief();
	AFTER();
}

TRACED void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	AFTER();
}

TRACED void serve(void)
{
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		for (int i = atoi(line + 1); i > 0; i--)
			(line[0] == 'o' ? old_work : brief)();
		printf("%d\n", getpid());
		fflush(stdout);
	}
}

TRACED void *meet(void *unused)
{
	brief();
	pthread_barrier_wait(&barrier);
	return unused;
}

TRACED void gather(int count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_barrier_init(&barrier, NULL, count);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, meet, NULL))
			abort();
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

TRACED void inner(const char *how, int number)
{
	if (strcmp(how, "crash") == 0)
		*nowhere = 1;
	if (strcmp(how, "kill") == 0)
		raise(SIGKILL);
	if (strcmp(how, "serve") == 0)
		serve();
	if (strcmp(how, "nap") == 0)
		nap();
	if (strcmp(how, "deep") == 0)
		descend(number);
	if (strcmp(how, "threads") == 0)
		gather(number);
	if (strcmp(how, "wait") == 0) {
		printf("%d\n", getpid());
		fflush(stdout);
		pause();
	}
	AFTER();
}

TRACED void outer(const char *how, int number)
{
	brief();
	inner(how, number);
	AFTER();
}

int main(int argc, char **argv)
{
	outer(argv[1], argc > 2 ? atoi(argv[2]) : 1);
	return 0;
}
