// SPDX-License-Identifier: GPL-2.0-or-later
/* Replaces the pages of hot() with an anonymous copy, and runs it. Usage: moved_text MILLISECONDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

enum {
	SIZE = 65536 /* whole pages on every machine */
};

static __attribute__((noinline, aligned(SIZE), section("moved"))) void hot(long milliseconds)
{
	spin(1000 * milliseconds);
}

__asm__(".pushsection moved, \"ax\"\n.subsection 1\n.balign 65536\n.popsection");

int main(int argc, char **argv)
{
	static char saved[SIZE];
	char *text = (char *)hot;

	memcpy(saved, text, SIZE);
	if (argc != 2 || mmap(text, SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return 1;
	memcpy(text, saved, SIZE);
	__builtin___clear_cache(text, text + SIZE);
	mprotect(text, SIZE, PROT_READ | PROT_EXEC);
	puts("moved");
	fflush(stdout);
	hot(strtol(argv[1], NULL, 10));
	return 0;
}
