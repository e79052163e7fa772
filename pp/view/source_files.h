// SPDX-License-Identifier: GPL-2.0-or-later
/* The files of an annotation: finding sources, and creating their annotated copies. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "libop/base/buf.h"
#include "libop/base/text.h"
#include "pp/model/profile.h"

enum {
	PP_MAX_SOURCE_SIZE = 64 << 20
};

#define PP_WARNING "opannotate (warning): "

/* Every annotated copy has this in its trailer. A file without it is never replaced. */
#define PP_BANNER_MARK "\n * Interpretation of command line:\n"

struct pp_source_search {
	const char *root; /* or NULL */
	struct op_list dirs, base_dirs;
	struct op_list include, exclude;
	bool confined; /* only files that truly lie below `dirs` are read */
};

void pp_source_search_free(struct pp_source_search *search);
/* Applies the globs of `include` and `exclude` to a recorded path. */
bool pp_source_is_wanted(const struct pp_source_search *search, const char *path);

struct pp_source {
	struct op_buf text;
	OP_VEC(uint32_t) starts; /* of its lines */
	char path[PATH_MAX];	 /* where it was found */
	struct timespec modified;
	bool guessed; /* it was found by only a part of its path */
	bool changed, too_short;
	const struct pp_image *checked; /* the last */
};

/* Fills a zeroed source. False, after a warning, if it cannot be read. */
bool pp_source_read(struct pp_source *source, const struct pp_source_search *search,
		    const char *path);
void pp_source_free(struct pp_source *source);
/* A line from 1 to source->starts.len, without its newline. */
const char *pp_source_line(const struct pp_source *source, uint64_t line, size_t *size);

/*
 * These warn, once for a source, if it is not what the image was built from. `checksum` is the MD5
 * that the image has for it, or NULL.
 */
void pp_source_check(struct pp_source *source, const uint8_t *checksum,
		     const struct pp_image *image);
void pp_source_check_line(struct pp_source *source, uint64_t line);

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
