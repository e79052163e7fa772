// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * call_kernel FILE: reads the file five times, and once each in a thread and a child; then sleeps.
 * With no file, it stops its parent while it makes many system calls.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT static __attribute__((noipa))

KEPT void *read_file(void *path)
{
	int fd = open(path, O_RDONLY);
	char text[64];

	if (read(fd, text, sizeof(text)) <= 0)
		_exit(1);
	close(fd);
	return NULL;
}

KEPT void flood(void)
{
	for (int i = 0; i < 2000; i++)
		close(-1);
}

KEPT void nap(void)
{
	sigset_t mask;

	sigprocmask(SIG_BLOCK, NULL, &mask);
	usleep(20000);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2) {
		pid_t parent = getppid();

		nap();
		kill(parent, SIGSTOP);
		flood();
		kill(parent, SIGCONT);
		nap();
		return 0;
	}
	for (int i = 0; i < 5; i++)
		read_file(argv[1]);
	pthread_create(&thread, NULL, read_file, argv[1]);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		read_file(argv[1]);
		_exit(0);
	}
	wait(NULL);
	nap();
	return 5;
}
