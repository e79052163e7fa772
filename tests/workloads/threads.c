// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: early, middle and late take 1, 2 and 3 times MICROSECONDS. The first two threads
 * exist when "ready" is printed; all wait for a line or the end of standard input. The third starts
 * after that, and outlives the main thread. Usage: threads MICROSECONDS
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static pthread_barrier_t go;
static long unit;

static void *early(void *unused)
{
	pthread_barrier_wait(&go);
	spin(unit);
	return unused;
}

static void *middle(void *unused)
{
	pthread_barrier_wait(&go);
	spin(2 * unit);
	return unused;
}

static void *late(void *unused)
{
	spin(3 * unit);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	unit = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pthread_barrier_init(&go, NULL, 3);
	pthread_create(&thread, NULL, early, NULL);
	pthread_create(&thread, NULL, middle, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&go);
	pthread_create(&thread, NULL, late, NULL);
	pthread_exit(NULL);
}
