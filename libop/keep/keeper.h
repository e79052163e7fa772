/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps sampled binaries in the session directory, on a thread of its own so that none waits. */
#pragma once

#include "libop/store/catalog.h"
#include "libop/store/session.h"

#define OP_DEFAULT_KEEP_LIMIT (UINT64_C(1) << 30)

struct op_keeper_config {
	const struct op_session_dir *dir; /* locked by the time of the first binary */
	uint64_t limit;			  /* on all the copies together; 0 keeps none */
	bool sync;			  /* a copy must survive a power cut */
	bool tended; /* retention.h removes the spare copies, so none is sought */
};

/* Reads a limit, such as 500M. Errors call it `label`. */
int op_keeper_parse_limit(const char *label, const char *text, uint64_t *limit,
			  struct op_error *error);

struct op_keeper;

/* Touches nothing until the first binary. NULL without memory. */
struct op_keeper *op_keeper_create(const struct op_keeper_config *config,
				   const struct op_access *access);
/* Begins a segment, to which each binary is new. */
void op_keeper_restart(struct op_keeper *keeper);
/*
 * Whether the copy under that build ID differs from this file. Patching, stripping and forgery all
 * keep an ID, and GNU ld's does not cover the names of symbols.
 */
bool op_keeper_has_namesake(const struct op_keeper *keeper, const char *identity, int fd);
/* False if it has had that build. */
bool op_keeper_wants(struct op_keeper *keeper, const char *identity);
/*
 * Takes over `fd`, which is -1 if the file could not be found. `path` is NULL for the kernel's own
 * code, which everyone may read. Only ELF files are kept. -1 without memory.
 */
int op_keeper_add(struct op_keeper *keeper, const char *identity, const char *path, int fd);
/* Waits at most so long for the copies. Returns whether they are done. */
bool op_keeper_wait(struct op_keeper *keeper, uint64_t nanoseconds);
/* Adds notes on what could not be kept. -1 without memory. */
int op_keeper_write_notes(struct op_keeper *keeper, struct op_catalog *catalog);
/* Drops the copies that have not begun. */
void op_keeper_free(struct op_keeper *keeper);
