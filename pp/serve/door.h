// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the server listens, and which requests it lets in. */
#pragma once

#include "libop/base/socket.h"
#include "libop/base/text.h"

#define PP_TOKEN_VARIABLE "OPRISM_TOKEN"

enum {
	PP_MIN_TOKEN = 16,
	PP_MAX_TOKEN = 256
};

struct pp_door_options {
	char *address, *token_file;
	struct op_list hosts;
};

void pp_door_options_free(struct pp_door_options *options);

struct pp_door {
	union op_net_address address;
	char token[PP_MAX_TOKEN + 1]; /* padded with zeros; empty if none is demanded */
	struct op_list hosts;
};

/* Fills a zeroed door. It refuses an address beyond loopback without a token. */
int pp_door_init(struct pp_door *door, const struct pp_door_options *options,
		 struct op_error *error);
void pp_door_free(struct pp_door *door);

/* These judge the value of a header, Host or Authorization, which is NULL if it is missing. */
bool pp_door_knows_host(const struct pp_door *door, const char *header);
bool pp_door_admits(const struct pp_door *door, const char *header);
