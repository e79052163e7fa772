// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * With -DNAME and -DFRAME, a library whose function spins in a frame of that many bytes. Without,
 * a program that loads such libraries in turn, most likely at one address.
 * Usage: swapped MICROSECONDS LIBRARY...
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "spin.h"

#ifdef NAME

/* The frame is full of what looks like a return address. */
static __attribute__((noinline)) void NAME(long microseconds, void *decoy)
{
	void *volatile frame[FRAME];

	for (int i = 0; i < FRAME; i++)
		frame[i] = decoy;
	spin(microseconds);
}

void (*const enter)(long, void *) = NAME;

#else

__attribute__((noinline)) void visit(const char *path, long microseconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (**enter)(long, void *) = library ? dlsym(library, "enter") : NULL;

	if (!enter)
		exit(1);
	(*enter)(microseconds, __builtin_return_address(0));
	dlclose(library);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		visit(argv[i], atol(argv[1]));
	return 0;
}

#endif
