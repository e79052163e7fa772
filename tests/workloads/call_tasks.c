// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts a task in each way. Each calls a function that is named for that way. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "call.h"

enum {
	CALLS = 20000, /* more than a block holds */
	THREADS = 3,
};

#define WORK(name)                                                                                 \
	TRACED void name(void)                                                                     \
	{                                                                                          \
		AFTER();                                                                           \
	}                                                                                          \
	TRACED int name##_often(void *status)                                                      \
	{                                                                                          \
		for (int i = 0; i < CALLS; i++)                                                    \
			name();                                                                    \
		return status ? 1 : 0;                                                             \
	}

WORK(in_thread)
WORK(in_fork)
WORK(in_vfork)
WORK(in_raw_clone)
WORK(in_shared_clone)
WORK(beside_clone)
WORK(in_spawn)
WORK(in_exec)

TRACED void *thread_main(void *unused)
{
	in_thread_often(NULL);
	return unused;
}

TRACED void await(pid_t pid)
{
	int status = -1;

	waitpid(pid, &status, 0);
	printf("%d\n", status);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static char stack[1 << 16] __attribute__((aligned(16)));
	pthread_t threads[THREADS];
	pid_t pid;

	if (argc > 1)
		return strcmp(argv[1], "spawn") == 0 ? in_spawn_often(NULL)
						     : 4 + in_exec_often(NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, thread_main, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	pid = fork();
	if (pid == 0)
		_exit(in_fork_often(&pid));
	await(pid);

	pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (pid == 0)
		_exit(in_vfork_often(NULL)); // NOLINT(clang-analyzer-unix.Vfork)
	await(pid);

	pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (pid == 0)
		_exit(in_raw_clone_often(NULL));
	await(pid);

	pid = clone(in_shared_clone_often, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	beside_clone_often(NULL);
	await(pid);

	posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){ argv[0], "spawn", NULL }, environ);
	await(pid);
	execv(argv[0], (char *[]){ argv[0], "exec", NULL });
	return 1;
}
