// SPDX-License-Identifier: GPL-2.0-or-later
/* Data for a page's script: deflated, and in base64, so that no byte of it can end its element. */
#pragma once

#include <stdio.h>

#include "libop/base/buf.h"

/* A zeroed one is empty. It must not move while it is open. */
struct pp_block {
	FILE *in; /* takes the data */
	struct op_buf packed;
	struct z_stream_s *stream;
};

/* These return -1 without memory. */
int pp_block_open(struct pp_block *block, bool text);
int pp_block_close(struct pp_block *block);

/* A closed block, as an element of that ID. */
void pp_block_print(const struct pp_block *block, const char *id, FILE *page);
void pp_block_free(struct pp_block *block);
