// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spins, sleeps and waits for a lock, each for the same time by the wall clock. Another thread
 * holds the lock, and sleeps. Usage: waiter MILLISECONDS [NAPS], where the sleep is made of NAPS
 * naps.
 */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
static long milliseconds;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

__attribute__((noinline)) void spinning(void)
{
	for (double end = now() + (double)milliseconds; now() < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

__attribute__((noinline)) void sleeping(long naps)
{
	for (double end = now() + (double)milliseconds; now() < end;)
		usleep((useconds_t)(1000 * milliseconds / naps));
}

__attribute__((noinline)) void *holding(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&locked);
	usleep((useconds_t)(1000 * milliseconds));
	pthread_mutex_unlock(&lock);
	return unused;
}

__attribute__((noinline)) void locking(void)
{
	pthread_t holder;

	pthread_barrier_init(&locked, NULL, 2);
	pthread_create(&holder, NULL, holding, NULL);
	pthread_barrier_wait(&locked);
	pthread_mutex_lock(&lock);
	pthread_join(holder, NULL);
}

int main(int argc, char **argv)
{
	milliseconds = atol(argv[1]);
	spinning();
	sleeping(argc > 2 ? atol(argv[2]) : 1);
	locking();
	return 0;
}
