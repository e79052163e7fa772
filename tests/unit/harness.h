// SPDX-License-Identifier: GPL-2.0-or-later
/* cmocka, and a fixture that gives a test a directory of its own and collects its warnings. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/base/random.h"

static struct {
	char path[PATH_MAX];
	int former_dir;
	struct op_buf warnings;
	struct op_random random;
} scratch;

static inline void collect_warning(void *context, const char *message)
{
	op_buf_printf(context, "%s\n", message);
}

static inline int enter_scratch(void **state)
{
	(void)state;
	snprintf(scratch.path, sizeof(scratch.path), "%s/oprism-unit-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	scratch.former_dir = open(".", O_PATH | O_CLOEXEC);
	scratch.random.state = 1;
	op_warn_to(collect_warning, &scratch.warnings);
	return mkdtemp(scratch.path) ? chdir(scratch.path) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *at)
{
	(void)status, (void)type, (void)at;
	return remove(path);
}

static inline int leave_scratch(void **state)
{
	int result = fchdir(scratch.former_dir);

	(void)state;
	op_close(&scratch.former_dir);
	op_buf_free(&scratch.warnings);
	return result ?: nftw(scratch.path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define IN_SCRATCH(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

/* cmocka's checks do not return after a failure, but only this one lets the analyser know. */
#define require(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fail_msg("%s", #condition);                                                \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

static inline uint64_t below(uint64_t limit)
{
	return op_random_next(&scratch.random) % limit;
}

/* A number of any magnitude. */
static inline uint64_t any_number(void)
{
	uint64_t shift = below(64);

	return op_random_next(&scratch.random) >> shift;
}

static inline bool warned(const char *words)
{
	return strstr(op_buf_text(&scratch.warnings), words);
}

/* Overwrites in place: emptying a file first makes some file systems wait for the disk. */
static inline void put_file(const char *path, const void *bytes, size_t size)
{
	op_auto_close int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	require(fd >= 0 && !op_write_all(fd, bytes, size) && !ftruncate(fd, (off_t)size));
}

static inline void put_text(const char *path, const char *text)
{
	put_file(path, text, strlen(text));
}

static inline bool file_holds(const char *path, const char *text)
{
	op_auto_buf struct op_buf contents = { 0 };

	return !op_read_file(AT_FDCWD, path, 4096, &contents) &&
	       strcmp(op_buf_text(&contents), text) == 0;
}
