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

struct op_daemonrc_file {
	const char *path; /* for messages */
	const char *bytes;
	size_t size;
};

/* Replaces *rc with what the file says. If it `warns`, it tells of lines that look mistaken. */
int op_daemonrc_parse(struct op_daemonrc *rc, const struct op_daemonrc_file *file, bool warns,
		      struct op_error *error);
/* Equal settings give equal text. */
void op_daemonrc_format(const struct op_daemonrc *rc, struct op_buf *out);
/* Fills `out` with the file's text, changed only in the values that *rc has otherwise. */
int op_daemonrc_update(const struct op_daemonrc *rc, const struct op_daemonrc_file *file,
		       struct op_buf *out, struct op_error *error);
