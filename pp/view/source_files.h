// SPDX-License-Identifier: GPL-2.0-or-later
/* The files of an annotation: finding sources, and creating their annotated copies. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "libop/base/buf.h"
#include "libop/base/text.h"

enum {
	PP_MAX_SOURCE_SIZE = 64 << 20
};

/* Every annotated copy has this in its trailer. A file without it is never replaced. */
#define PP_BANNER_MARK "\n * Interpretation of command line:\n"

struct pp_source_search {
	const char *root; /* or NULL */
	struct op_list dirs, base_dirs;
	struct op_list include, exclude;
};

void pp_source_search_free(struct pp_source_search *search);
/* Applies the globs of `include` and `exclude` to a recorded path. */
bool pp_source_is_wanted(const struct pp_source_search *search, const char *path);

struct pp_source {
	struct op_buf text;
	char path[PATH_MAX]; /* where it was found */
	struct timespec modified;
	bool guessed; /* it was found by only a part of its path */
};

/* Fills a zeroed source, whose text the caller frees. -1 with errno on failure. */
int pp_source_read(struct pp_source *source, const struct pp_source_search *search,
		   const char *path);

/* An annotated copy that is being written. */
struct pp_copy {
	FILE *out;
	int dir;
	char path[2 * PATH_MAX];
};

/* Creates DIR/PATH, following no link below DIR. */
int pp_copy_create(struct pp_copy *copy, const char *dir, const char *path, struct op_error *error);
/* Closes the copy, and removes it if it could not be written whole. */
int pp_copy_finish(struct pp_copy *copy, struct op_error *error);
