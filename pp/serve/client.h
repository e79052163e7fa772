// SPDX-License-Identifier: GPL-2.0-or-later
/* One connection, which carries one request, from its headers to its answer. */
#pragma once

#include "pp/serve/answers.h"
#include "pp/serve/worker.h"

enum {
	PP_MAX_CLIENTS = 64
};

enum pp_stage {
	PP_STAGE_UNUSED,
	PP_STAGE_ASKING,
	/* In these three, its connection is suspended. */
	PP_STAGE_WAITING, /* for the recorder */
	PP_STAGE_QUEUED,
	PP_STAGE_WORKING,
	PP_STAGE_READY,
	PP_STAGE_SENDING,
	PP_STAGE_DROPPED,
};

enum pp_wish {
	PP_WISH_NONE,
	PP_WISH_PROFILE,
	PP_WISH_PAGE
};

struct pp_client {
	struct pp_server *server;
	struct MHD_Connection *connection;
	void **link; /* where the connection points back here */
	int socket;
	enum pp_stage stage;
	uint64_t since; /* when the stage began */

	enum pp_wish wish;
	struct pp_scrape scrape;
	char range[PP_RANGE_SIZE];
	struct pp_worker worker;
	bool failed;
	struct op_error error;
};

struct pp_server {
	const struct pp_service *service;
	struct pp_door door;
	struct pp_scrapers scrapers;
	struct pp_client clients[PP_MAX_CLIENTS];
	uint64_t complaint; /* the hash of the last failed scrape's message, which was logged */
};

static inline bool pp_client_is_suspended(const struct pp_client *client)
{
	return client->stage >= PP_STAGE_WAITING && client->stage <= PP_STAGE_WORKING;
}

/* For each call of libmicrohttpd's handler. False closes the connection. */
bool pp_client_handle(struct pp_client *client, const char *method, const char *path);
/* Takes it as far as it can go now, and drops it if it has overstayed. */
void pp_client_step(struct pp_client *client);
void pp_client_drop(struct pp_client *client);
/* Its connection has been closed. */
void pp_client_end(struct pp_client *client);
