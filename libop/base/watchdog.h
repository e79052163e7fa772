// SPDX-License-Identifier: GPL-2.0-or-later
/* Bounds the CPU time of foreign code that hostile input can send into an endless loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Calls `work`, and abandons it once the thread has spent that many nanoseconds on it. So it must
 * hold no locks or resources. Returns whether it came to its end. It uses SIGVTALRM.
 */
bool op_watchdog_run(void (*work)(void *context), void *context, uint64_t limit);
