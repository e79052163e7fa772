// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's life: it takes a session directory and serves requests and signals until it ends. */
#pragma once

#include "daemon/profiler.h"

/*
 * Unless `starter` is -1, sends one op_reply there once it listens or has failed to, and closes it.
 * Returns 0 after an orderly end. The process must then exit: a client may be waiting for that.
 */
int op_server_run(const struct op_profiler_config *config, int starter, struct op_error *error);
