// SPDX-License-Identifier: GPL-2.0-or-later
/* Known answer: a fixed number of calls in threads, in children, across jumps and in a handler. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT static __attribute__((noipa))

enum {
	THREADS = 3
};

static jmp_buf landing;
static volatile sig_atomic_t signals;

/* 21,891 calls for 20, and 177 for 10. */
KEPT int fib(int n) /* NOLINT(misc-no-recursion) */
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

KEPT void *in_thread(void *result)
{
	*(int *)result = fib(10);
	return NULL;
}

KEPT int in_child(void)
{
	return 3;
}

KEPT int in_shared_child(void)
{
	return 4;
}

KEPT int status_of(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child ? status : -1;
}

KEPT void descend(int levels) /* NOLINT(misc-no-recursion) */
{
	if (levels > 1)
		descend(levels - 1);
	else if (levels == 1)
		longjmp(landing, 1);
}

KEPT double jump_back(double value)
{
	if (!setjmp(landing))
		descend(4);
	return value / 2;
}

KEPT void count_signal(void)
{
	signals++;
}

KEPT void on_signal(int number)
{
	if (number == SIGUSR1)
		count_signal();
}

int main(void)
{
	pthread_t threads[THREADS];
	int results[THREADS];

	errno = EDOM;
	int result = fib(20), code = errno;

	printf("fib %d, errno %d\n", result, code);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, in_thread, &results[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		printf("thread %d\n", results[i]);
	}
	pid_t child = fork();

	if (child == 0)
		_exit(in_child());
	printf("fork %#x\n", status_of(child));
	child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (child == 0)
		_exit(in_shared_child()); // NOLINT(clang-analyzer-unix.Vfork)
	printf("vfork %#x\n", status_of(child));
	for (int i = 0; i < 5; i++)
		printf("jump %g\n", jump_back(i));
	signal(SIGUSR1, on_signal);
	for (int i = 0; i < 6; i++)
		raise(SIGUSR1);
	printf("signals %d\n", (int)signals);
	return 7;
}
