// SPDX-License-Identifier: GPL-2.0-or-later
/* The recorder, which stays outside the traced processes. */
#pragma once

#include "utils/calls/record_arena.h"
#include "utils/calls/record_clock.h"
#include "utils/calls/record_command.h"
#include "utils/calls/record_events.h"
#include "utils/calls/record_kernel.h"
#include "utils/calls/record_options.h"
#include "utils/calls/record_socket.h"

enum {
	RECORD_MAX_CLIENTS = 256
};

struct record_server {
	char variable[OPC_TOKEN_SIZE + RECORD_SOCKET_NAME_SIZE]; /* begins with the token */
	int listener;
	/* The connections whose request has not come yet, the oldest first. */
	int clients[RECORD_MAX_CLIENTS];
	size_t client_count;
	struct op_map starting; /* from a PID to the process that has not named its program yet */
	uint64_t greetings;
};

struct recorder {
	struct record_options *options;
	struct op_calls_writer writer;
	struct record_images images;
	struct record_arena arena;
	struct record_clock clock;
	struct record_server server;
	struct record_command command;
	struct record_events events;
	struct record_kernel *kernel; /* NULL without -k */
};

/* Traces the program into `dir`, and sets *status to stand for its own. */
int record_run(struct record_options *options, const char *dir, int *status,
	       struct op_error *error);
/* Brings the file up to date. */
void record_save(struct recorder *recorder, bool is_last);

int record_server_open(struct record_server *server, struct op_error *error);
/* Answers the requests that have come, and returns how many they were. */
size_t record_serve(struct recorder *recorder);
void record_server_close(struct record_server *server);
