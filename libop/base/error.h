// SPDX-License-Identifier: GPL-2.0-or-later
/* How libraries report trouble: failures go back to the caller, warnings to one settable sink. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#define OP_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

struct op_error {
	int code; /* an errno value */
	char message[2048];
};

OP_PRINTF(3, 4) void op_error_set(struct op_error *error, int code, const char *format, ...);
OP_PRINTF(2, 3) void op_error_set_errno(struct op_error *error, const char *format, ...);
OP_PRINTF(2, 3) void op_error_append(struct op_error *error, const char *format, ...);

/* Each fills the error and yields -1, for `return op_fail(...)`. The second adds errno's text. */
#define op_fail(error, code, ...) (op_error_set(error, code, __VA_ARGS__), -1)
#define op_fail_errno(error, ...) (op_error_set_errno(error, __VA_ARGS__), -1)
#define op_fail_memory(error) op_fail(error, ENOMEM, "out of memory")

/*
 * Reports something that the user should know although the work goes on. By default it becomes a
 * line on standard error, with control codes escaped.
 */
OP_PRINTF(1, 2) void op_warn(const char *format, ...);

typedef void op_warn_fn(void *context, const char *message);

/* Redirects op_warn(). NULL restores the default. */
void op_warn_to(op_warn_fn *sink, void *context);
/* Drops warnings, as while something is read for a second time. */
void op_warn_mute(bool mute);
