// SPDX-License-Identifier: GPL-2.0-or-later
/* For programs whose calls are counted. */
#pragma once

/* Every call in the source is made. */
#ifdef __clang__
#define TRACED __attribute__((noinline, weak))
#else
#define TRACED __attribute__((noipa))
#endif

/* After a call, it keeps that from becoming a jump. */
#define AFTER() __asm__ volatile("" ::: "memory")
