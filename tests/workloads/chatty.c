// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a trivial system call after every few microseconds in `between`. Usage: chatty CALLS */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noinline)) void between(void)
{
	for (volatile int i = 0; i < 5000; i++)
		;
}

int main(int argc, char **argv)
{
	for (long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 0; calls > 0; calls--) {
		between();
		syscall(SYS_getppid);
	}
	return 0;
}
