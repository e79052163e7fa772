// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Survives libtraceevent, which divides by zero, follows wild pointers and loops if a format tells
 * it to. Unlike op_watchdog_run(), a call costs no system call. It is for one thread.
 */
#pragma once

#include <stdbool.h>

/* Takes over the signals of faults, and SIGXCPU, until the matching stop. They may nest. */
void op_guard_start(void);
void op_guard_stop(void);
/* False if `work` was abandoned after a fault, or after a second of CPU time. */
bool op_guard_run(void (*work)(void *context), void *context);
