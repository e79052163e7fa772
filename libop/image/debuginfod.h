// SPDX-License-Identifier: GPL-2.0-or-later
/* Fetches files by build ID from the servers in DEBUGINFOD_URLS, within one limit on time. */
#pragma once

#include <limits.h>
#include <stdint.h>

enum {
	OP_DEBUGINFOD_SECONDS = 30
};

enum op_fetch {
	OP_FETCH_EXECUTABLE,
	OP_FETCH_DEBUG_FILE, /* or a file of dwz's */
};

struct op_debuginfod {
	uint64_t seconds; /* for all requests together; 0 allows none */
	uint64_t spent;	  /* in nanoseconds */
	void *library;
	unsigned requests, failures;
};

/*
 * Writes the path of the file in the user's cache, and returns 0, or else an errno value: ENOSYS if
 * no server may be asked. `server` may be NULL. The caller must check that it is the right build,
 * and since this forks, no other thread may hold a library's lock. Once the time is up, only the
 * cache answers.
 */
int op_debuginfod_fetch(struct op_debuginfod *server, enum op_fetch kind, const char *identity,
			char path[PATH_MAX]);
