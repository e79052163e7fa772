// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * opexport --serve: profiles of the live session, and its report, over HTTP (doc/fleet.md).
 *
 *   server.c -> client.c -> door.c                 who is let in
 *                        -> scrape.c -> live.c     which time a profile covers
 *                        -> worker.c -> answers.c  a process for each answer
 */
#pragma once

#include "pp/export/export.h"
#include "pp/serve/door.h"

struct pp_service {
	struct pp_door_options door;
	struct pp_request *request; /* prepared; only workers change it, each its own copy */
	struct op_list *terms;
	const struct pp_source_search *sources; /* NULL to leave code out */
	bool inlines;
	/* Completes the request for one of the two formats. */
	void (*fit)(void *context, bool html);
	void *context;
};

/* Serves until SIGINT or SIGTERM. */
int pp_serve(const struct pp_service *service, struct op_error *error);
