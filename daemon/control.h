// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How opcontrol talks to oprofiled: over a socket in the session directory, with one request and
 * one reply for each connection. Each side insists that the other is root.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "libop/base/error.h"

#define OP_CONTROL_SOCKET "oprofiled.socket"

enum {
	OP_CONTROL_VERSION = 1 /* of the two structs below */
};

enum op_request_kind {
	OP_REQUEST_STATUS = 1,
	OP_REQUEST_START,
	OP_REQUEST_STOP,
	OP_REQUEST_DUMP,
	OP_REQUEST_RESET,
	OP_REQUEST_SAVE, /* fails with ENOENT only if there is nothing to save */
	OP_REQUEST_SHUTDOWN,
};

struct op_request {
	uint32_t version, kind;
	char name[NAME_MAX + 2]; /* to save as; a name that was cut to fit is still too long */
};

struct op_reply {
	uint32_t version;
	uint32_t sampling;
	int32_t pid;
	struct op_error error;	     /* its code is 0 after success */
	char warnings[2 * PATH_MAX]; /* lines for the user */
	char settings[4 * PATH_MAX]; /* see op_settings_describe() */
};

/* The daemon's side. It must hold the lock of the session directory, which is open as `dir`. */

/* Returns a non-blocking listener, or -1 with errno. */
int op_control_listen(int dir);
/* Returns a non-blocking connection, or -1 if none waits or it is not root's. */
int op_control_accept(int listener);
/* False for anything but a whole request of this version. */
bool op_control_receive(int connection, struct op_request *request);
void op_control_reply(int connection, struct op_reply *reply);

/* The client's side. */

/* Fails with ESRCH if no daemon listens in the directory. */
int op_control_connect(int dir, struct op_error *error);
/* Receives a reply within the time, gives its warnings to op_warn(), and fails if it does. */
int op_control_await(int connection, int seconds, struct op_reply *reply, struct op_error *error);
/* Connects, asks and awaits. After a shutdown it also waits until the daemon has ended. */
int op_control_call(int dir, enum op_request_kind kind, const char *name, struct op_reply *reply,
		    struct op_error *error);
