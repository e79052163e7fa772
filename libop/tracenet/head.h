// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The head of a trace.dat: all that precedes the pages. A client sends it in version 6, or in
 * version 7, which may be compressed. Either is checked, and becomes version 6.
 */
#pragma once

#include "libop/base/buf.h"
#include "libop/tracenet/message.h"
#include "libop/tracenet/page.h"

enum {
	OP_NET_MAX_HEAD = 64 << 20 /* as sent, and again when unpacked */
};

/* A zeroed one is empty. */
struct op_net_head {
	struct op_net_layout layout;
	uint32_t cpus;
	struct op_buf start;   /* to the end of the names of tasks */
	struct op_buf options; /* those that hold no position in the file */
	struct op_buf clock;   /* empty unless the client has named it */
};

int op_net_head_parse(struct op_net_head *head, const void *bytes, size_t size,
		      const struct op_net_terms *terms, struct op_error *error);
/*
 * Fills an empty buffer with all that a file has before the pages of CPU 0, which those of the
 * others follow. `pages` has each CPU's count. `trace-cmd report --stat` shows the remarks.
 */
void op_net_head_write(const struct op_net_head *head, const uint64_t *pages, const char *remarks,
		       struct op_buf *out);
void op_net_head_free(struct op_net_head *head);

/* Adds what a client must send after the names of tasks to a little-endian head of version 6. */
void op_net_head_complete(struct op_buf *head, uint32_t cpus);
