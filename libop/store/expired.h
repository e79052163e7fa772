// SPDX-License-Identifier: GPL-2.0-or-later
/* A session's file of the times whose samples have been deleted, so that reports can say so. */
#pragma once

#include "libop/store/summary.h"

#define OP_EXPIRED_NAME "expired"

/* Fills an empty vector. A missing or malformed file gives what it can. -1 without memory. */
int op_expired_read(int session, struct op_spans *spans);
/* Adds a span in one step. -1 with errno. */
int op_expired_add(int session, struct op_span span);
