// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The directory that an archive is written to. The paths come from recordings and binaries, so
 * none can leave it: ".." stops at its top, and no link below it is followed. No file is replaced.
 */
#pragma once

#include "libop/base/error.h"
#include "libop/base/pool.h"

/* Zero it, and set `path`. */
struct pp_target {
	const char *path; /* NULL to list the files on standard output instead */
	struct op_pool listed;
	uint64_t files, bytes;
};

/* Opens a directory below the target, and creates it and the target if need be. */
int pp_target_open_dir(const struct pp_target *target, const char *below, struct op_error *error);
/*
 * Copies an open regular file, whose path is `from`, with its time. Returns 1 if those bytes are
 * at `to` now, and 0 if something else is in the way.
 */
int pp_target_put(struct pp_target *target, int fd, const char *from, const char *to,
		  struct op_error *error);
/* The same for a file that is not open. One that cannot be read is passed over, with a warning. */
int pp_target_copy(struct pp_target *target, const char *from, const char *to,
		   struct op_error *error);
/* Prints a path, once. */
int pp_target_list(struct pp_target *target, const char *from, struct op_error *error);
void pp_target_free(struct pp_target *target);
