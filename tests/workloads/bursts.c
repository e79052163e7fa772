// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Works in bursts that are shorter than a timer's period. Usage: bursts sleep|fork COUNT
 *
 * With "sleep", head and tail take 0.2 ms each of every burst, and the thread sleeps in between.
 * With "fork", head takes 0.2 ms, and then a child runs tail while the parent waits.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static volatile int heads, tails;

#define WORK(counter)                                                                              \
	for (long end = cpu_microseconds() + 200; cpu_microseconds() < end;)                       \
		for (int i = 0; i < 5000; i++)                                                     \
	(counter)++

static __attribute__((noinline)) void head(void)
{
	WORK(heads);
}

static __attribute__((noinline)) void tail(void)
{
	WORK(tails);
}

int main(int argc, char **argv)
{
	for (long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0; count > 0; count--) {
		head();
		if (argv[1][0] == 's') {
			tail();
			usleep(1500);
		} else if (fork() == 0) {
			tail();
			_exit(0);
		} else {
			wait(NULL);
		}
	}
	return 0;
}
