// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Loads, runs and unloads each plugin in turn, and prints where its function lay.
 * Usage: plugins (LIBRARY FUNCTION MICROSECONDS)...
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	for (int i = 1; i + 2 < argc; i += 3) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*function)(long) = library ? dlsym(library, argv[i + 1]) : NULL;

		if (!function)
			return 1;
		printf("%p\n", (void *)function);
		function(strtol(argv[i + 2], NULL, 10));
		dlclose(library);
	}
	return 0;
}
