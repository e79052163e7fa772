// SPDX-License-Identifier: GPL-2.0-or-later
/* The text of a settings file: KEY=value lines in the shell's style, which are never executed. */
#pragma once

#include "daemon/settings.h"

enum {
	OP_DAEMONRC_LIMIT = 128 * 1024
};

/* Zeroed, it holds the defaults. */
struct op_daemonrc {
	struct op_settings settings;
	char session_dir[PATH_MAX]; /* the remembered directory, or "" */
};

/* Replaces *rc with what the text says. Errors name the file as `path`, and the line. */
int op_daemonrc_parse(struct op_daemonrc *rc, const char *path, const char *text, size_t size,
		      struct op_error *error);
/* Equal settings give equal text. */
void op_daemonrc_format(const struct op_daemonrc *rc, struct op_buf *out);
