// SPDX-License-Identifier: GPL-2.0-or-later
/* Usage: calls [N]. fib(N) makes 2 F(N+1) - 1 calls, which is 7,049,155 for 32. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) long fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv)
{
	printf("%ld\n", fib(argc > 1 ? atoi(argv[1]) : 32));
	return 0;
}
