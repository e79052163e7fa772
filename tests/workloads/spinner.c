// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spins in a function called NAME (a macro), then replaces itself with the next command, if any.
 * Usage: spinner MICROSECONDS [COMMAND...]. Built with -shared, it is a plugin.
 */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#ifndef NAME
#define NAME work
#endif

void NAME(long microseconds);

__attribute__((noinline)) void NAME(long microseconds)
{
	spin(microseconds);
}

int main(int argc, char **argv)
{
	NAME(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
