// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "libop/base/text.h"

static op_warn_fn *warn_sink;
static void *warn_context;
static bool muted;

void op_error_set(struct op_error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	error->code = code;
}

void op_error_set_errno(struct op_error *error, const char *format, ...)
{
	va_list args;

	error->code = errno;
	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	op_error_append(error, ": %s", strerror(error->code));
}

void op_error_append(struct op_error *error, const char *format, ...)
{
	size_t used = strlen(error->message);
	va_list args;

	va_start(args, format);
	vsnprintf(error->message + used, sizeof(error->message) - used, format, args);
	va_end(args);
}

void op_warn(const char *format, ...)
{
	char message[8192];
	va_list args;

	if (muted)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (warn_sink)
		warn_sink(warn_context, message);
	else
		op_print_message(stderr, message);
}

void op_warn_to(op_warn_fn *sink, void *context)
{
	warn_sink = sink;
	warn_context = context;
}

void op_warn_mute(bool mute)
{
	muted = mute;
}
