// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a snapshot and a listing up to date, on a thread of its own so that no key has to wait. */
#pragma once

#include <pthread.h>

#include "pp/tui/listing.h"

struct tui_loader {
	struct pp_request *request;
	const struct pp_source_search *sources;

	/* What the user wants: */
	struct tui_filter filter;
	uint64_t function; /* to be listed, or 0 */
	bool paused, wants_update;

	/* What there is: */
	struct tui_snapshot *snapshot;
	struct tui_listing *listing; /* or NULL */
	struct tui_watch watch;
	bool follows; /* a recording has been seen, so changes are read unasked */

	bool busy;
	struct {
		pthread_t thread;
		struct tui_snapshot *snapshot; /* NULL if the old one stays */
		struct tui_listing *listing;
		uint64_t start;
		bool unasked; /* so a pause makes it void */
	} job;
	int done; /* an eventfd */
	uint64_t next_watch, next_load;
};

/*
 * Set the first two members. It takes the first snapshot at once, and fails as that does, unless
 * samples may yet come. Free it even then.
 */
int tui_loader_begin(struct tui_loader *loader, struct op_error *error);
/* Takes in the job that has ended, if any. After true, all pointers into the old results are void.
 */
bool tui_loader_collect(struct tui_loader *loader);
/* Starts whatever job is due. */
int tui_loader_tend(struct tui_loader *loader, struct op_error *error);
/* Until a key comes, a job ends or it is time to tend. False if the terminal has gone. */
bool tui_loader_wait(struct tui_loader *loader);
/* Does nothing while it is busy. */
void tui_loader_free(struct tui_loader *loader);

/* Whether the snapshot is empty only so far. */
bool tui_loader_awaits_samples(const struct tui_loader *loader);
/* Whether the snapshot has the filter that is wanted. */
bool tui_loader_has_filter(const struct tui_loader *loader);
