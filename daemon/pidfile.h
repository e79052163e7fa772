// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * DIR/lock, where scripts look for the daemon's pid. It only informs: op_session_dir_lock() keeps
 * recorders apart, and no pid from this file is ever signalled.
 */
#pragma once

#include <sys/types.h>

#include "libop/base/error.h"

/* The pid in the file if that is a live oprofiled, be it OProfile's; otherwise 0. */
pid_t op_pidfile_daemon(int dir);
/* If that process has been killed, waits some seconds for it to let go of its socket and lock. */
void op_pidfile_await_killed(int dir);
/*
 * For use when no daemon answers in the directory at `path`. Removes a stale file with a warning,
 * and fails with EBUSY if the file belongs to a live daemon.
 */
int op_pidfile_clear_stale(int dir, const char *path, struct op_error *error);
/* It needs the directory's lock. -1 with errno on failure. */
int op_pidfile_write(int dir);
/* Removes the file if it names this process. */
void op_pidfile_remove(int dir);
