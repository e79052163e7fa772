// SPDX-License-Identifier: GPL-2.0-or-later
/* Sends a recording to the listener of optrace or of trace-cmd. */
#pragma once

#include <stddef.h>

#include "libop/base/error.h"

struct op_trace_client;

struct op_trace_offer {
	const char *address; /* HOST:PORT */
	bool tcp;	     /* for the pages too; or else UDP */
	bool quiet;	     /* about a trace that has arrived whole */
	unsigned cpus;
	size_t page_size;
	/* A trace.dat of version 6, from its start to the end of the names of tasks. */
	const void *head;
	size_t head_size;
};

/* Agrees on the recording, and sends its head. Free the client even after a failure. */
int op_trace_client_open(struct op_trace_client **client, const struct op_trace_offer *offer,
			 struct op_error *error);
/* Takes a CPU's whole pages; over UDP, one in each write. It belongs to the client. */
int op_trace_client_socket(const struct op_trace_client *client, unsigned cpu);
/* After the last page. */
int op_trace_client_finish(struct op_trace_client *client, struct op_error *error);
void op_trace_client_free(struct op_trace_client *client);
