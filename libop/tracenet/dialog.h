// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The listener's side of the conversation in message.h. It touches no socket, file or clock, and
 * its state depends only on the bytes that it has been fed, not on how they were divided.
 */
#pragma once

#include "libop/tracenet/head.h"

/* What it waits for. */
enum op_net_stage {
	OP_NET_AWAIT_VERSION,
	OP_NET_AWAIT_MAGIC,
	OP_NET_AWAIT_OFFER,
	OP_NET_AWAIT_HEAD,  /* the terms are known, and the caller owes the client its ports */
	OP_NET_AWAIT_CLOSE, /* the head is known */
	OP_NET_CLOSED,
};

struct op_net_dialog {
	enum op_net_stage stage;
	struct op_buf replies; /* for the caller to send and empty */
	struct op_net_terms terms;
	struct op_net_head head;
	uint32_t *tally; /* the pages that each CPU has sent; or NULL */
	struct op_buf unread, raw_head;
};

void op_net_dialog_begin(struct op_net_dialog *dialog);
/* After a failure, feed it no more; what it has learnt stays valid. */
int op_net_dialog_feed(struct op_net_dialog *dialog, const void *bytes, size_t size,
		       struct op_error *error);
void op_net_dialog_free(struct op_net_dialog *dialog);
