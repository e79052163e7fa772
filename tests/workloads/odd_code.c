// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spends time where no file is: in the vDSO and in anonymous memory. Then it touches PAGES fresh
 * pages in touch(). Usage: odd_code MICROSECONDS PAGES
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* Counts its argument down to zero. */
#if defined(__x86_64__)
static const unsigned char countdown[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const unsigned countdown[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static __attribute__((noinline)) void touch(volatile char *memory, long pages, long page_size)
{
	for (long i = 0; i < pages; i++)
		memory[i * page_size] = 1;
}

int main(int argc, char **argv)
{
	long time = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	long pages = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	size_t size = (size_t)((pages + 1) * getpagesize());
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct timespec now;

	if (code == MAP_FAILED || memory == MAP_FAILED)
		return 1;
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	if (mprotect(code, 4096, PROT_READ | PROT_EXEC))
		return 1;
	for (long end = cpu_microseconds() + time; cpu_microseconds() < end;)
		((void (*)(long))code)(200000);
	for (long end = cpu_microseconds() + time; cpu_microseconds() < end;)
		for (int i = 0; i < 5000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	madvise(memory, size, MADV_NOHUGEPAGE);
	touch(memory, pages, getpagesize());
	return 0;
}
