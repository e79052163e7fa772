/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DIR/binaries: the copies of sampled binaries, by identity, and which of them can go. */
#pragma once

#include <sys/stat.h>

#include "libop/image/identity.h"
#include "libop/store/session.h"

#define OP_SHELF_NAME "binaries"

/* The name of an identity's copy. Its text is empty if the identity is not a well-formed one. */
struct op_identity op_shelf_name(const char *identity);
/* Opens the directory, which it creates unless `access` is NULL. -1 with errno. */
int op_shelf_open(const struct op_session_dir *dir, const struct op_access *access);

/* Whether `name` is that of a copy which is there. */
bool op_shelf_has(int shelf, const char *name, struct stat *status);

/* The rest needs the session directory's lock. */

/* The bytes that the copies take. Removes what a killed recorder has left half written. */
uint64_t op_shelf_measure(int shelf);

/*
 * A recorder relies on a copy some seconds before its segment says so. It therefore marks the copy
 * as used, in its time of access, before it looks for it.
 */
void op_shelf_claim(int shelf, const char *name);
/* Deletes a copy unless its time of access is no longer `used`. Returns whether it did. */
bool op_shelf_drop(int shelf, const char *name, uint64_t used);
/* Finishes an op_shelf_drop() that was killed. */
void op_shelf_tidy(int shelf);

typedef bool op_in_use_fn(void *context, const char *name);

/*
 * Frees at least `bytes`, or else nothing, and returns how many. Copies that no session needs go
 * first, and then those of the oldest runs that operf has put aside. Copies that are `in_use`, or
 * that the current or a saved session needs, stay.
 */
uint64_t op_shelf_make_room(const struct op_session_dir *dir, int shelf, uint64_t bytes,
			    op_in_use_fn *in_use, void *context);
/* Resets the current session, and removes the copies that no other needs. */
int op_shelf_reset(struct op_session_dir *dir, struct op_error *error);
