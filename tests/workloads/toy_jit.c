// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A JIT that does what its arguments say, in order:
 *
 *   map, dump, dump=wall, dump=cycles   begin a perf map, or a jitdump on that clock
 *   load=NAME     put a function in the current slot, and log it
 *   move          move that function to the next slot
 *   many=N        log N functions in the further slots, and make the last one current
 *   protect       change the protection of part of the code, and back
 *   run=MS        run the current function for that much CPU time
 *   flush, die    write out the logs; end without doing so
 */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum {
	SLOT = 64,
	ARENA = 16 << 20
};

/* It counts its argument down. */
#ifdef __aarch64__
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

static FILE *map, *dump;
static const char *clock_name = "";
static char *arena, *slot;
static uint64_t functions;

static uint64_t stamp(void)
{
	struct timespec now;

#ifdef __x86_64__
	if (strcmp(clock_name, "cycles") == 0)
		return __builtin_ia32_rdtsc();
#endif
	clock_gettime(strcmp(clock_name, "wall") == 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t pair(uint64_t first, uint64_t second)
{
	return first | second << 32;
}

static FILE *create(const char *prefix, const char *suffix)
{
	char path[64];

	snprintf(path, sizeof(path), "%s%d%s", prefix, getpid(), suffix);
	FILE *file = fopen(path, "w+");

	if (!file)
		exit(1);
	return file;
}

static void begin_dump(void)
{
	uint64_t header[] = { pair(0x4a695444, 1), pair(40, 0), pair(0, (uint64_t)getpid()),
			      stamp(), strcmp(clock_name, "cycles") == 0 };
	char old[32];

	snprintf(old, sizeof(old), "jit-%d.dump", getpid());
	unlink(old);
	dump = create("jit-", ".dump");
	fwrite(header, sizeof(header), 1, dump);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
}

static void emit(void)
{
	memcpy(slot, loop, sizeof(loop));
	__builtin___clear_cache(slot, slot + sizeof(loop));
}

static void load(const char *name)
{
	uint64_t at = (uintptr_t)slot, size = 56 + strlen(name) + 1 + sizeof(loop);
	uint64_t record[] = { pair(0, size), stamp(), 0, at, at, sizeof(loop), ++functions };

	emit();
	if (map)
		fprintf(map, "%lx %zx %s\n", (unsigned long)at, sizeof(loop), name);
	if (dump) {
		fwrite(record, sizeof(record), 1, dump);
		fwrite(name, strlen(name) + 1, 1, dump);
		fwrite(loop, sizeof(loop), 1, dump);
	}
}

static void move(void)
{
	uint64_t from = (uintptr_t)slot, to = from + SLOT;
	uint64_t record[] = { pair(1, 64), stamp(), 0, to, from, to, sizeof(loop), functions };

	slot += SLOT;
	emit();
	fwrite(record, sizeof(record), 1, dump);
}

static void load_many(long count)
{
	char name[32];

	for (long i = 1; i <= count; i++) {
		slot += SLOT;
		snprintf(name, sizeof(name), "f%ld", i);
		load(name);
	}
}

static void run(long milliseconds)
{
	for (long end = cpu_microseconds() + 1000 * milliseconds; cpu_microseconds() < end;)
		((void (*)(long))slot)(1000000);
}

static void protect(void)
{
	char *page = arena + (slot - arena) / getpagesize() * getpagesize();

	mprotect(page, 1, PROT_READ | PROT_EXEC);
	run(50);
	mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void obey(const char *verb, const char *value)
{
	if (strcmp(verb, "map") == 0) {
		map = create("/tmp/perf-", ".map");
	} else if (strcmp(verb, "dump") == 0) {
		clock_name = value;
		begin_dump();
	} else if (strcmp(verb, "load") == 0) {
		load(value);
	} else if (strcmp(verb, "move") == 0) {
		move();
	} else if (strcmp(verb, "many") == 0) {
		load_many(strtol(value, NULL, 10));
	} else if (strcmp(verb, "protect") == 0) {
		protect();
	} else if (strcmp(verb, "run") == 0) {
		run(strtol(value, NULL, 10));
	} else if (strcmp(verb, "flush") == 0) {
		fflush(NULL);
	} else {
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	arena = slot = mmap((void *)0x200000000, ARENA, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	printf("%d\n", getpid());
	fflush(stdout);
	for (int i = 1; i < argc; i++) {
		const char *verb = strsep(&argv[i], "=");

		obey(verb, argv[i] ?: "");
	}
	return 0;
}
