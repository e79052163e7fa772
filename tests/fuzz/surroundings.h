// SPDX-License-Identifier: GPL-2.0-or-later
/* What targets put around a parser: files for its input, a place for its output, and checks. */
#pragma once

#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/image/elf.h"
#include "tests/fuzz/fuzz.h"

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_abort(#condition, __FILE__, __LINE__))

static inline _Noreturn void fuzz_abort(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

/* A nameless file with the bytes. */
static inline int fuzz_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	FUZZ_CHECK(fd >= 0 && !op_write_all(fd, bytes, size));
	return fd;
}

/* It lasts until the next call. */
static inline const char *fuzz_path(int fd)
{
	static char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

/* On the heap and with no byte to spare, since a sanitizer does not watch mapped files. */
static inline bool fuzz_open_elf(struct op_elf *elf, const void *bytes, size_t size)
{
	op_auto_buf struct op_buf copy = { malloc(size ?: 1), size, .cap = size };

	FUZZ_CHECK(copy.data);
	memcpy(copy.data, bytes, size);
	return op_elf_adopt(elf, &copy);
}

static inline FILE *fuzz_output(void)
{
	static FILE *out;

	out = out ?: fopen("/dev/null", "we");
	FUZZ_CHECK(out);
	return out;
}

/* Reads all of a string, which may be NULL. */
static inline void fuzz_use(const char *text)
{
	op_print_name(fuzz_output(), text ?: "");
}

static inline void fuzz_use_warning(void *context, const char *message)
{
	(void)context;
	fuzz_use(message);
}

/* No warning is shown, and no server is asked. */
static inline void fuzz_keep_quiet(void)
{
	op_warn_to(fuzz_use_warning, NULL);
	unsetenv("DEBUGINFOD_URLS");
}

/* As the root of a search, it keeps the machine's files out: no path can lead through it. */
#define FUZZ_NO_ROOT "/dev/null/"
