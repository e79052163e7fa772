// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads each library that is named, in turn. The loader must see this program as its caller. */
#include <dlfcn.h>
#include <stdio.h>

#include "call.h"

TRACED void *load(const char *name)
{
	return dlopen(name, RTLD_LAZY);
}

TRACED void *find_next(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = load(argv[i]);

		if (!library) {
			puts(dlerror());
			return 1;
		}
		int (*add)(int) = (int (*)(int))dlsym(library, "library_add");

		printf("%d\n", add(i));
		dlclose(library);
	}
	printf("%d\n", find_next("mcount") == dlsym(RTLD_NEXT, "mcount"));
	return 0;
}
