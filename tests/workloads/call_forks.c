// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: call_forks LIBRARY
 * Forks while another thread uses the loader: first while that holds the lock of its list, and then
 * while it looks up symbols. Prints how many children of each kind ended well.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FORKS = 30
};

static pthread_barrier_t barrier;

static int hold(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)info, (void)size, (void)unused;
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return 1;
}

static void *use_loader(void *unused)
{
	dl_iterate_phdr(hold, NULL);
	pthread_barrier_wait(&barrier);
	while (dlsym(RTLD_DEFAULT, "puts"))
		;
	return unused;
}

static int ends_well(const char *library)
{
	int status = 1;

	if (fork() == 0)
		exit(library ? !dlopen(library, RTLD_NOW) : !dlsym(RTLD_DEFAULT, "puts"));
	wait(&status);
	return status == 0;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int loaded = 0;

	pthread_barrier_init(&barrier, NULL, 2);
	if (argc != 2 || pthread_create(&thread, NULL, use_loader, NULL))
		return 1;
	pthread_barrier_wait(&barrier);
	int ended = ends_well(NULL);

	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < FORKS; i++)
		loaded += ends_well(argv[1]);
	printf("%d %d\n", ended, loaded);
	return 0;
}
