// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * crowd THREADS MICROSECONDS: starts that many threads, and prints a line. At the end of standard
 * input each works for so long.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static sem_t turn;
static long microseconds;

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *member(void *unused)
{
	sem_wait(&turn);
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
		for (volatile int i = 0; i < 5000; i++)
			;
	sem_post(&turn);
	return unused;
}

int main(int argc, char **argv)
{
	int count = argc == 3 ? atoi(argv[1]) : 0, started = 0;
	pthread_t *threads = count > 0 ? calloc((size_t)count, sizeof(*threads)) : NULL;
	pthread_attr_t small;

	if (!threads)
		return 2;
	microseconds = atol(argv[2]);
	sem_init(&turn, 0, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	while (started < count && !pthread_create(&threads[started], &small, member, NULL))
		started++;
	printf("%d\n", started);
	fflush(stdout);
	while (getchar() != EOF)
		;
	sem_post(&turn);
	while (started)
		pthread_join(threads[--started], NULL);
	free(threads);
	return 0;
}
