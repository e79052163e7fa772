// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's life: it takes a session directory and serves requests and signals until it ends. */
#pragma once

#include "daemon/profiler.h"

/*
 * Sends one op_reply on `starter` once it listens or has failed to, and closes that. Returns 0
 * after an orderly end. The process must then exit: a client may be waiting for that.
 */
int op_server_run(const struct op_profiler_config *config, int starter);
