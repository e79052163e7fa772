/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes one copy of a binary, which gives nobody more than the original does. */
#pragma once

#include <sys/stat.h>

#include "libop/store/session.h"

#define OP_COPY_IN_PROGRESS ".copy.tmp"

struct op_original {
	int fd;
	struct stat status;
	const char *identity;
	bool public; /* every user can read it */
};

/* Whether `path` leads every user to this very file, and lets them read it. */
bool op_file_is_public(const char *path, const struct stat *status);

/*
 * Puts the copy under its name in one step, if it turns out to have the identity. With `sync` it is
 * on the disk by then. -1 with errno, which is ESTALE if the original has changed.
 */
int op_copy_binary(const struct op_original *original, int shelf, const char *name,
		   const struct op_access *access, bool sync);
