// SPDX-License-Identifier: GPL-2.0-or-later
/* The binaries, debug files and sources of an archive, each where a report under --root seeks it.
 */
#pragma once

#include <pthread.h>

#include "pp/archive/target.h"
#include "pp/view/source_files.h"

/* Zero it, and set the first four members. */
struct pp_gatherer {
	struct pp_target *target;
	const struct pp_profile *profile;
	struct pp_request *request;
	struct pp_source_search *sources; /* NULL to leave them out */

	pthread_mutex_t lock;
	struct op_pool
		split_files; /* each is the path that was read, a NUL and the recorded path */
	struct op_pool source_paths;
	bool failed;
};

/* Comes before the profile is loaded, to learn which split DWARF that reads. */
void pp_gatherer_begin(struct pp_gatherer *gatherer);
int pp_gather(struct pp_gatherer *gatherer, struct op_error *error);
void pp_gatherer_free(struct pp_gatherer *gatherer);
