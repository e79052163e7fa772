// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers an import's segments out of sight, so that a session gets all of them or none. */
#pragma once

#include "libop/store/session.h"

struct import_staging {
	struct op_session_dir dir;
	const char *session;
	bool append;
	int fd; /* of the directory for the segments */
};

/* Takes the session directory's lock, and refuses now what import_staging_commit() would. */
int import_staging_open(struct import_staging *staging, const char *path, const char *session,
			bool append, struct op_error *error);
int import_staging_commit(struct import_staging *staging, struct op_error *error);
/* Removes what has not been committed. */
void import_staging_close(struct import_staging *staging);

#define IMPORT_STAGING_INIT                                                                        \
	{                                                                                          \
		.dir = OP_SESSION_DIR_INIT, .fd = -1                                               \
	}
