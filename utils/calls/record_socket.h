// SPDX-License-Identifier: GPL-2.0-or-later
/* The recorder's socket. Its abstract name follows from the recorder's PID. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

enum {
	RECORD_SOCKET_NAME_SIZE = 64
};

/* These return -1 with errno after a failure. */
int record_socket_listen(char name[RECORD_SOCKET_NAME_SIZE]);
/* Fails with ECONNREFUSED if that process is no recorder. */
int record_socket_connect(pid_t recorder);
int record_socket_peer(int link, struct ucred *peer);
/* `file` is a descriptor to pass, or -1. */
int record_socket_send(int link, const void *message, size_t size, int file);
/* Returns the size of the message. Sets *file to the descriptor that came with it, or to -1. */
ssize_t record_socket_receive(int link, void *message, size_t size, int *file);
