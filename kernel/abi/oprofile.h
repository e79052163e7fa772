// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The interface between oprofile.ko and user space. doc/module.md describes its use.
 *
 * Each open of the device is a session: SETUP once, then START and STOP at will. It ends, and
 * sampling with it, when the last descriptor and mapping have gone.
 */
#pragma once

#include <linux/ioctl.h>
#include <linux/types.h>

#define OPROFILE_NAME "oprofile"
#define OPROFILE_DEVICE "/dev/" OPROFILE_NAME

/*
 * Any change to this file's layouts or meanings raises it. Only struct oprofile_info never changes.
 */
#define OPROFILE_ABI_VERSION 3

#define OPROFILE_MAX_SESSIONS 8
#define OPROFILE_MAX_EVENTS 24
#define OPROFILE_MAX_DEPTH 1024
#define OPROFILE_MAX_RING (16U << 20)	/* bytes for one CPU */
#define OPROFILE_MAX_RINGS (256U << 20) /* for all of a session's */
#define OPROFILE_MAX_RATE 100000	/* ticks a second on one CPU, of all a session's timers */
#define OPROFILE_MIN_COUNT 500		/* a counter's period */
#define OPROFILE_MAX_PERIOD (1ULL << 40)

#define OPROFILE_HAS_COUNTERS 1 /* there is a cycle counter, and timer=1 was not given */
#define OPROFILE_HAS_NMI 2

struct oprofile_info {
	__u32 abi_version;
	__u32 features;
};

enum oprofile_event_kind {
	OPROFILE_TIMER = 1,
	OPROFILE_NMI_TIMER = 2,
	OPROFILE_COUNTER = 3,
};

#define OPROFILE_IN_KERNEL 1
#define OPROFILE_IN_USER 2

struct oprofile_event {
	__u16 kind;
	__u16 modes;	 /* the OPROFILE_IN_ bits; at least one */
	__u32 perf_type; /* a counter's, as for perf_event_open(2); 0 for timers */
	__u64 perf_config;
	__u64 period; /* a timer's mean, in nanoseconds, or a counter's events */
};

struct oprofile_setup {
	__u32 abi_version;
	__u32 ring_size; /* bytes of samples: a power of two, and at least a page */
	__u32 watermark; /* poll() succeeds when a ring holds this many; 1 to ring_size */
	__u16 stack_depth;
	__u16 event_count;
	struct oprofile_event events[OPROFILE_MAX_EVENTS]; /* the unused ones are zero */
};

#define OPROFILE_INFO _IOR('o', 0xc0, struct oprofile_info)
#define OPROFILE_SETUP _IOW('o', 0xc1, struct oprofile_setup)
#define OPROFILE_START _IO('o', 0xc2)
#define OPROFILE_STOP _IO('o', 0xc3)

/*
 * CPU n's ring is a page that begins with this, then ring_size bytes of samples. It is mapped
 * whole and shared, at n times its length, once that CPU has been online after a START. Positions
 * only grow, and are taken modulo ring_size.
 */
struct oprofile_ring_header {
	__u64 head;   /* the module has written up to here */
	__u64 lost;   /* samples that did not fit */
	__u64 missed; /* ticks that could not be sampled, such as NMIs with no CPU to send them */
	__u64 throttled; /* times that the kernel paused a counter */
	__u64 unused[4];
	__u64 tail; /* user space has read up to here */
};

#define OPROFILE_SAMPLE_KERNEL 1
#define OPROFILE_SAMPLE_CUT 2 /* the stack went on past the depth */
#define OPROFILE_SAMPLE_TOP 4 /* a struct oprofile_top follows the callers */

/*
 * The callers follow as 64-bit addresses, innermost first: the kernel's, then the user's. Under a
 * kernel sample, the first user address is where the thread entered the kernel. A sample may wrap
 * around the ring's end, at a multiple of 8 bytes.
 */
struct oprofile_sample {
	__u16 event; /* an index into the setup's */
	__u16 flags;
	__u16 kernel_depth, user_depth;
	__u32 pid, tid; /* in the PID namespace of the process that did the SETUP */
	__u64 time;	/* CLOCK_MONOTONIC */
	__u64 address;
	__u64 cgroup; /* its ID, as in PERF_SAMPLE_CGROUP; 0 if the kernel has none */
};

/* Frame pointers miss the caller of a function that has no frame. With this, its tables find it. */
struct oprofile_top {
	__u64 sp, fp;
	__u64 link;	 /* on arm64 */
	__u64 size;	 /* the bytes of `words` that could be read */
	__u64 words[60]; /* of a 64-bit user stack, from `sp` up */
};
