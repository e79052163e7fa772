/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the very file behind a mapping, and its identity. */
#pragma once

#include "libop/attribute/origin.h"
#include "libop/base/pool.h"
#include "libop/keep/keeper.h"

enum {
	OP_MAX_HELD_FILES = 128
};

/* Remembers the files that it has read. A zeroed one is empty. */
struct op_files {
	const struct op_keeper *keeper; /* NULL if no binaries are kept */
	const struct op_origin *origin; /* NULL on the running machine */
	struct op_pool versions, identities;
	OP_VEC(const char *) identity_of_version;
	OP_VEC(struct op_held_file {
		uint64_t key;
		uint64_t time;
		int fd;
	}) held;
};

/*
 * Opens the file of a MAP record that has just arrived, since it may be out of reach by the time of
 * its first sample. -1 without memory.
 */
int op_files_hold(struct op_files *files, const struct op_record *record);
/* Closes what was last mapped before `time`: an open file keeps its file system mounted. */
void op_files_release(struct op_files *files, uint64_t time);

/* Whether the file is the region's, and unchanged since `wall_time`. */
bool op_file_is_mapped(int fd, const struct op_region *region, uint64_t wall_time);
/*
 * Opens the very file, unchanged since `wall_time`, when process `pid` was seen running it. -1 if
 * it cannot be found.
 */
int op_files_open(const struct op_files *files, const struct op_region *region, uint32_t pid,
		  uint64_t wall_time);
/*
 * Sets region->identity: by the file's contents if its build ID is another kept file's, and to the
 * source's build ID or "" if op_files_open() fails. -1 without memory.
 */
int op_files_identify(struct op_files *files, struct op_region *region, uint32_t pid,
		      uint64_t wall_time);
/* Forgets the identities. */
void op_files_forget(struct op_files *files);
void op_files_free(struct op_files *files);
