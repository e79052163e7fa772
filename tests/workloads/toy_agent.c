// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A JIT that tells libopagent of its code, and does what its arguments say, in order:
 *
 *   open, close     add an agent, which becomes the current one; close that one
 *   slot=N          choose the place of the code
 *   load=NAME       name the code there
 *   lines, unload   give its source lines; take its name away
 *   run=MS          run it for that much CPU time
 *   threads=N       let 4 threads name N functions each, while this one forks
 *   fork            go on in a child; the parent waits for it and ends
 *   reuse           put the file "innocent" in the place of each descriptor from 3 to 63
 *   misuse          check that bad calls are refused
 *   full            check a call that finds no room
 *   wait            print a line, and wait for one
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libopagent/opagent.h"
#include "spin.h"

#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))
#define REFUSED(call, code) CHECK((errno = 0, (call) == -1 && errno == (code)))

enum {
	SLOT = 64,
	SLOTS = 64,
	THREADS = 4
};

/* It counts its argument down. */
#ifdef __aarch64__
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

static op_agent_t agents[16], *agent = agents;
static char *arena, *slot;
static long functions_per_thread;

static void give_lines(void)
{
	struct debug_line_info lines[] = { { (uintptr_t)slot, 7, "toy.src" },
					   { (uintptr_t)slot + 3, 8, NULL } };

	CHECK(!op_write_debug_line_info(*agent, slot, 2, lines));
}

static void *name_many(void *number)
{
	char name[48];

	for (long i = 0; i < functions_per_thread; i++) {
		long index = *(long *)number * functions_per_thread + i;

		snprintf(name, sizeof(name), "f%ld", index);
		CHECK(!op_write_native_code(*agent, name, (uint64_t)(index + 1) * SLOT, NULL,
					    SLOT));
	}
	return NULL;
}

static void await(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && !status);
}

/* A child would hang if it inherited the library's lock from another thread. */
static void race(long count)
{
	static long numbers[THREADS] = { 0, 1, 2, 3 };
	pthread_t threads[THREADS];

	functions_per_thread = count;
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, name_many, &numbers[i]));
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();

		if (!child) {
			alarm(20);
			_exit(op_close_agent(NULL) != -1);
		}
		await(child);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void continue_in_child(void)
{
	pid_t child = fork();

	if (!child)
		return;
	await(child);
	exit(0);
}

static void reuse_descriptors(void)
{
	int innocent = open("innocent", O_WRONLY | O_CREAT, 0666);

	for (int fd = 3; fd < 64; fd++)
		CHECK(dup2(innocent, fd) == fd);
}

static void misuse(void)
{
	op_agent_t closed = op_open_agent();

	CHECK(closed && closed != *agent && !op_close_agent(closed));
	REFUSED(op_close_agent(closed), EINVAL);
	REFUSED(op_close_agent(NULL), EINVAL);
	REFUSED(op_write_native_code(closed, "f", 1, NULL, 1), EINVAL);
	REFUSED(op_write_native_code(*agent, NULL, 1, NULL, 1), EINVAL);
	REFUSED(op_write_native_code(*agent, "f", UINT64_MAX, NULL, 2), EINVAL);
	REFUSED(op_write_debug_line_info(NULL, slot, 0, NULL), EINVAL);
	REFUSED(op_write_debug_line_info(*agent, slot, 1, NULL), EINVAL);
	REFUSED(op_unload_native_code(NULL, 1), EINVAL);
	CHECK(!op_write_native_code(*agent, "empty", 1, slot, 0));
	CHECK(!op_write_debug_line_info(*agent, slot, 0, NULL));
	CHECK(!op_unload_native_code(*agent, 1));
	CHECK(!op_unload_native_code(*agent, (uintptr_t)slot + 1));
	CHECK(op_major_version() == 1 && op_minor_version() == 0);
}

static void overflow(void)
{
	static char name[4096];
	struct rlimit old;

	memset(name, 'x', sizeof(name) - 1);
	signal(SIGXFSZ, SIG_IGN);
	CHECK(!getrlimit(RLIMIT_FSIZE, &old));
	CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ sizeof(name), old.rlim_max }));
	REFUSED(op_write_native_code(*agent, name, SLOT, NULL, 1), EFBIG);
	CHECK(!setrlimit(RLIMIT_FSIZE, &old));
}

static void obey(const char *verb, const char *value)
{
	long number = strtol(value, NULL, 10);

	if (strcmp(verb, "open") == 0) {
		errno = EDOM;
		CHECK((*++agent = op_open_agent()) && errno == EDOM);
	} else if (strcmp(verb, "close") == 0) {
		CHECK(!op_close_agent(*agent--));
	} else if (strcmp(verb, "slot") == 0) {
		slot = arena + number * SLOT;
	} else if (strcmp(verb, "load") == 0) {
		CHECK(!op_write_native_code(*agent, value, (uintptr_t)slot,
					    slot == arena ? slot : NULL, sizeof(loop)));
	} else if (strcmp(verb, "lines") == 0) {
		give_lines();
	} else if (strcmp(verb, "unload") == 0) {
		CHECK(!op_unload_native_code(*agent, (uintptr_t)slot));
	} else if (strcmp(verb, "run") == 0) {
		for (long end = cpu_microseconds() + 1000 * number; cpu_microseconds() < end;)
			((void (*)(long))slot)(1000000);
	} else if (strcmp(verb, "threads") == 0) {
		race(number);
	} else if (strcmp(verb, "fork") == 0) {
		continue_in_child();
	} else if (strcmp(verb, "reuse") == 0) {
		reuse_descriptors();
	} else if (strcmp(verb, "misuse") == 0) {
		misuse();
	} else if (strcmp(verb, "full") == 0) {
		overflow();
	} else {
		CHECK(strcmp(verb, "wait") == 0 && puts("waiting") >= 0 && !fflush(stdout));
		getchar();
	}
}

int main(int argc, char **argv)
{
	arena = slot = mmap(NULL, SLOTS * SLOT, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(arena != MAP_FAILED);
	for (size_t i = 0; i < SLOTS; i++)
		memcpy(arena + i * SLOT, loop, sizeof(loop));
	__builtin___clear_cache(arena, arena + SLOTS * SLOT);
	for (int i = 1; i < argc; i++) {
		const char *verb = strsep(&argv[i], "=");

		obey(verb, argv[i] ?: "");
	}
	return 0;
}
