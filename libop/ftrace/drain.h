// SPDX-License-Identifier: GPL-2.0-or-later
/* Moves the pages of each CPU's buffer to a file or a socket, by splice, in a thread for each. */
#pragma once

#include "libop/ftrace/session.h"

struct op_drain;

/*
 * `outputs` has a descriptor for each of the session's CPUs, and they stay the caller's. With
 * `datagrams`, each page is a write of its own. Free the drain even after a failure.
 */
int op_drain_open(struct op_drain **opened, const struct op_ftrace_session *session,
		  const int *outputs, bool datagrams, struct op_error *error);
/* Follows the buffers as they fill. */
int op_drain_start(struct op_drain *drain, struct op_error *error);
bool op_drain_has_failed(const struct op_drain *drain);
/* Empties the buffers, whether or not the drain was started. Tracing must be off. */
int op_drain_finish(struct op_drain *drain, struct op_error *error);
void op_drain_free(struct op_drain *drain);
