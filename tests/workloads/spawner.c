// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs COUNT processes one after another, taking the programs in turn, and prints the CPU time of
 * them all in milliseconds. Usage: spawner COUNT ARGUMENT PROGRAM...
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage usage;

	if (argc < 4)
		return 2;
	for (long i = 0, count = strtol(argv[1], NULL, 10); i < count; i++) {
		char *program = argv[3 + i % (argc - 3)];
		int status;

		if (fork() == 0)
			_exit(execl(program, program, argv[2], NULL));
		if (wait(&status) < 0 || status)
			return 1;
	}
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("%ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
				(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
	return 0;
}
