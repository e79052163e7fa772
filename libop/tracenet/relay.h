// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A thread between a recorder and its UDP sockets. It counts the pages, numbers them if the
 * listener understands that, and spreads bursts: a recorder that has to wait leaves its events in
 * the kernel's buffer, which keeps count of what it loses.
 */
#pragma once

#include "libop/tracenet/message.h"

struct op_net_relay;

/* `sockets` has one for each CPU, and must outlast the relay. Free it even after a failure. */
int op_net_relay_start(struct op_net_relay **started, const struct op_net_terms *terms,
		       const int *sockets, struct op_error *error);
/* Takes one page in each write. After a failure to send, writes fail with EPIPE. */
int op_net_relay_inlet(const struct op_net_relay *relay, uint32_t cpu);
/* Sends what is left, and adds each CPU's count of pages to `tally`. */
int op_net_relay_finish(struct op_net_relay *relay, struct op_buf *tally, struct op_error *error);
void op_net_relay_free(struct op_net_relay *relay);
