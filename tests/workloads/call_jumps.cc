// SPDX-License-Identifier: GPL-2.0-or-later
/* Leaves functions in every way but by returning, also across call_library.c. */
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include "call.h"

extern "C" void library_call(void (*callback)());

static jmp_buf landing;

TRACED void tidy(const char *what)
{
	puts(what);
	AFTER();
}

struct guard {
	const char *what; // NOLINT(misc-non-private-member-variables-in-classes)

	__attribute__((always_inline, no_instrument_function)) ~guard()
	{
		tidy(what);
	}
};

TRACED void thrower()
{
	throw 7;
}

TRACED void guarded()
{
	guard held = { "guarded" };

	library_call(thrower);
}

TRACED void rethrower()
{
	try {
		guarded();
	} catch (...) {
		tidy("caught once");
		throw;
	}
}

TRACED void catcher()
{
	try {
		rethrower();
	} catch (int value) {
		tidy(value == 7 ? "caught twice" : "wrong");
	}
	AFTER();
}

TRACED void jumper()
{
	longjmp(landing, 1); // NOLINT(cert-err52-cpp)
}

TRACED void lander()
{
	if (setjmp(landing) == 0) // NOLINT(cert-err52-cpp)
		library_call(jumper);
	tidy("landed");
	AFTER();
}

TRACED void quitter()
{
	pthread_exit(nullptr);
}

TRACED void *in_thread(void *)
{
	guard held = { "thread" };

	library_call(quitter);
	return nullptr;
}

TRACED void count_frames()
{
	void *frames[64];

	printf("%d frames\n", backtrace(frames, 64));
	AFTER();
}

int main()
{
	pthread_t thread;

	for (int i = 0; i < 2; i++) {
		catcher();
		lander();
	}
	pthread_create(&thread, nullptr, in_thread, nullptr);
	pthread_join(thread, nullptr);
	library_call(count_frames);
	return 3;
}
