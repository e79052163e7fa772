// SPDX-License-Identifier: GPL-2.0-or-later
/* Scope guards and small arithmetic helpers. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define OP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OP_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for sort functions. */
#define OP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t op_add_saturated(uint64_t a, uint64_t b)
{
	uint64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t op_mul_saturated(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* Extends the sign of a number of that many bits. */
static inline uint64_t op_signed_bits(uint64_t value, unsigned bits)
{
	return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

/* What a slow job is to call often, so that its caller does not fall behind. It may be zeroed. */
struct op_meanwhile {
	void (*run)(void *context);
	void *context;
};

static inline void op_pace(struct op_meanwhile meanwhile, size_t steps_done)
{
	if (steps_done % 128 == 0 && meanwhile.run)
		meanwhile.run(meanwhile.context);
}

/* Closes *fd if it is open, and marks it closed. Keeps errno. */
static inline void op_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Moves a descriptor out of a guarded variable. */
static inline int op_take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void op_guard_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void op_guard_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void op_guard_closedir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#define OP_GUARD(function) __attribute__((cleanup(function)))
#define op_auto_free OP_GUARD(op_guard_free)
#define op_auto_close OP_GUARD(op_close)
#define op_auto_fclose OP_GUARD(op_guard_fclose)
#define op_auto_closedir OP_GUARD(op_guard_closedir)
