// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the stack of a blocked thread from outside, without stopping it. That takes only the right
 * to debug the thread, but gives no register other than the pc and the stack pointer.
 */
#pragma once

#include "libop/attribute/queue.h"

/* Queues a WAIT_STACK record, unless the thread is not blocked or is closed to us. */
int op_peek_at_thread(uint32_t pid, uint32_t tid, struct op_queue *queue, struct op_error *error);
