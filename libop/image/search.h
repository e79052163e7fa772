// SPDX-License-Identifier: GPL-2.0-or-later
/* The places where a report looks for binaries and their debug files. */
#pragma once

#include "libop/base/text.h"
#include "libop/image/debuginfod.h"

/* A zeroed one knows only the recorded paths and the system's debug directory. */
struct op_search {
	char *root;	     /* goes before recorded paths; NULL for none */
	struct op_list dirs; /* searched, with their subdirectories, by base name */
	struct op_list kept; /* directories of the copies that recorders have kept */
	bool names_only;     /* no DWARF will be read, so none is sought */
	bool ignores_mtime;  /* a binary that is known by nothing else need not have it */
	bool verbose;	     /* each file that is tried is listed through op_warn() */
	uint64_t debuginfod_seconds;
	/* Unless NULL, told from any thread of each .dwo or .dwp file, and of where it belongs. */
	void (*on_split_file)(void *context, const char *found, const char *recorded);
	void *context;

	struct op_file_index *index; /* of `dirs` */
	struct op_debuginfod *server;
};

/* Comes before the first use of `dirs` or of debuginfod. -1 without memory. */
int op_search_begin(struct op_search *search);
void op_search_free(struct op_search *search);

/* A recorded path below the root, which no ".." can leave. False if it is too long. */
bool op_path_below(char below[PATH_MAX], const char *root, const char *path);
/* The path of the nth file of that base name under `dirs`, or NULL. The trees are walked once. */
const char *op_search_named(const struct op_search *search, const char *name, size_t nth);
/* Whether debuginfod has supplied a file, which has yet to be checked. */
bool op_search_fetch(const struct op_search *search, enum op_fetch kind, const char *identity,
		     char path[PATH_MAX]);
/* Under `verbose`, says what became of a file. */
void op_search_log(const struct op_search *search, const char *path, const char *verdict);
