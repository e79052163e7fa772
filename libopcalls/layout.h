// SPDX-License-Identifier: GPL-2.0-or-later
/* What x86_64.S knows of the structures in runtime.h, which checks these numbers. */
#pragma once

#define TRACK_BUSY 0
#define TRACK_CURSOR 8
#define TRACK_LIMIT 16
#define TRACK_LAST 24
#define TRACK_TOP 32
#define TRACK_LAST_FRAME 40
#define TRACK_LOW 48
#define TRACK_BLOCK 56
#define TRACK_GATE 64

#define FRAME_SLOT 0
#define FRAME_TIME 8
#define FRAME_SYMBOL 16
#define FRAME_BUDGET 24
#define FRAME_FLAGS 28
#define FRAME_SIZE 56

#define FRAME_ESTIMATED 1 /* its return address is as it was */
#define FRAME_EXPLICIT 2  /* the function itself will report its return */
#define FRAME_HIDDEN 4	  /* it is not recorded */
#define FRAME_MUTED 8	  /* nor is anything that it calls */
#define FRAME_SLOW 16	  /* its return is not for the fast path */

#define SITE_CALLER 0
#define SITE_PC 8
#define SITE_SYMBOL 16
#define SITE_NEXT 24
#define SITE_RECORD 28
#define SITE_SHIFT 5 /* a site and a stub have the same size */
#define SITE_AREA (16 << 20)
#define SITE_HASH 0x2545f491
#define SITE_BUCKET_BITS 14

/* A stub's code begins here, as unwinders look up the byte before a return address. */
#define STUB_ENTRY 1

#define HOOK_AT_ENTRY 0
#define HOOK_IN_FRAME 1
