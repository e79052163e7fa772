// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a command into a daemon. */
#pragma once

#include <sys/types.h>

#include "libop/base/error.h"

/*
 * Needs the standard streams open. Forks, and returns as fork() does. Each side gets one end of a
 * packet socket as *channel. The child has a session of its own, works in "/", and keeps no other
 * inherited descriptor.
 */
pid_t op_detach(int *channel, struct op_error *error);
/* Points any closed standard stream at /dev/null, lest a file opened later take its place. */
void op_fill_standard_streams(void);
