// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session directory, from the recorder's side: DIR/samples/NAME/ holds each session's segments.
 *
 * Nothing here follows a symbolic link below DIR, and nothing deletes a file that is not a segment,
 * so sessions of OProfile in the same directory stay whole.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

#define OP_SYSTEM_SESSION_DIR "/var/lib/oprofile"
#define OP_LOCAL_SESSION_DIR "oprofile_data"
#define OP_CURRENT_SESSION "current"

/* Who may read what is recorded. Zeroed, it leaves that to the umask. */
struct op_access {
	bool restricted; /* the owner alone, */
	bool shared;	 /* and then this group */
	gid_t group;
};

/* Restricted access, shared with `group` (a name or a number) unless that is NULL or "". */
int op_access_restrict(struct op_access *access, const char *group, struct op_error *error);
/* Creates or opens a file for appending, with those rights. -1 with errno on failure. */
int op_access_create(const struct op_access *access, int dir, const char *name, int flags);

struct op_session_dir {
	char path[PATH_MAX]; /* absolute */
	int fd, samples, lock;
};

#define OP_SESSION_DIR_INIT                                                                        \
	{                                                                                          \
		.fd = -1, .samples = -1, .lock = -1                                                \
	}

/* Opens DIR and DIR/samples, and creates them if need be. */
int op_session_dir_open(struct op_session_dir *dir, const char *path, struct op_error *error);
/* Becomes the directory's one recorder until it is closed. Fails with EBUSY if there is another. */
int op_session_dir_lock(struct op_session_dir *dir, struct op_error *error);
void op_session_dir_close(struct op_session_dir *dir);

/* These need the lock. */

/* Opens the current session for recording, creating it if need be. Returns its descriptor. */
int op_session_open_current(struct op_session_dir *dir, const struct op_access *access,
			    struct op_error *error);
/* Renames "previous" to "run-DATE-TIME", and "current" to "previous". */
int op_session_rotate(struct op_session_dir *dir, struct op_error *error);
/* Deletes the current session's segments. */
int op_session_reset(struct op_session_dir *dir, struct op_error *error);
/* Fails as op_session_save() would, but changes nothing. ENOENT means that there is no data. */
int op_session_check_save(struct op_session_dir *dir, const char *name, struct op_error *error);
int op_session_save(struct op_session_dir *dir, const char *name, struct op_error *error);

/*
 * Fills an empty list with a session's segments, in the order of reading. One that is being
 * replaced is there once. -1 with errno.
 */
int op_session_list(int dir, const char *path, struct op_list *names);
/* Removes the half-written files of a roll-up or a deletion that was killed. */
void op_session_tidy(int session);

/* Whether the name is one that op_session_rotate() gives, rather than a user. */
bool op_session_is_put_aside(const char *name);
/* Whether the session directory at `path` holds sample files written by OProfile. */
bool op_session_has_oprofile_data(int dir, const char *path);
