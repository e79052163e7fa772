// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes one protocol buffer through gzip, a few fields at a time. */
#pragma once

#include <zlib.h>

#include "libop/base/buf.h"

/* These add a field to a message. A number that is 0 is left out, as readers assume it. */
void pp_proto_number(struct op_buf *message, unsigned field, uint64_t number);
void pp_proto_bytes(struct op_buf *message, unsigned field, const void *bytes, size_t size);
/* Takes an inner message or a packed list, and leaves that empty for the next. */
void pp_proto_nest(struct op_buf *message, unsigned field, struct op_buf *inner);

/* Zero it, and set `out`, whose errors the caller checks. */
struct pp_proto_file {
	FILE *out;
	struct op_buf message; /* the fields that are yet to be written */
	z_stream stream;
};

/* Both return -1 if memory has run out at any time. The first writes only if much is waiting. */
int pp_proto_drain(struct pp_proto_file *file);
int pp_proto_finish(struct pp_proto_file *file);
void pp_proto_free(struct pp_proto_file *file);
