// SPDX-License-Identifier: GPL-2.0-or-later
/* A shared library. -DNAME=... renames its inner function. */
#include "call.h"

#ifndef NAME
#define NAME inner
#endif

static volatile int started;

TRACED __attribute__((visibility("hidden"))) int NAME(int value)
{
	return value + started;
}

TRACED __attribute__((constructor, visibility("hidden"))) void library_start(void)
{
	started = 1;
}

TRACED int library_add(int value)
{
	return 2 * NAME(value);
}

TRACED void library_call(void (*callback)(void))
{
	callback();
	AFTER();
}
