// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts oprofiled. */
#pragma once

#include "daemon/settings.h"

/*
 * Runs the oprofiled beside this program, or else the one on the PATH, and returns once it listens.
 * It prints its own warnings and errors.
 */
int op_spawn_daemon(const char *session_dir, const struct op_settings *settings, bool verbose,
		    struct op_error *error);
