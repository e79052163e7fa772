// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * oprofile.ko takes raw samples and nothing more: it looks up no mapping, takes no lock and
 * allocates nothing while it samples, so every handler is safe in an NMI. The daemon gives the
 * addresses their meaning.
 */
#pragma once

#include <asm/local.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/mm_types.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include "abi/oprofile.h"

struct op_ring {
	/* User space can write all of this mapping, so nothing in it is ever used as an index. */
	struct oprofile_ring_header *header;
	u64 *words;
	u32 size, watermark;

	local_t head, writers, lost, missed, throttled;
	unsigned long woken_at;
	struct irq_work wake;
	wait_queue_head_t *readers;
};

/* One event on one CPU. */
struct op_sampler {
	struct op_cpu *cpu;
	const struct oprofile_event *event;
	bool running;
	struct hrtimer timer;
	u64 random;
	u64 skipped; /* nanoseconds that the timer has passed over, short of a period */
	struct perf_event *counter;
};

/* Room for the handler's own frames, which come before the interrupted ones. */
#define OP_STACK_SLACK 64

struct op_cpu {
	struct op_session *session;
	unsigned int number;
	struct op_ring ring;
	unsigned long *stacks[2]; /* scratch for an interrupt, and for an NMI that interrupts it */
	struct op_sampler samplers[];
};

struct op_session {
	struct mutex lock; /* orders requests */
	bool configured, running;
	int start_error; /* of any CPU, since the START began */
	struct oprofile_setup setup;
	struct pid_namespace *pid_namespace;
	struct op_cpu **cpus; /* each is made when it first samples, and stays to the end */
	struct hlist_node hotplug;
	wait_queue_head_t readers;
};

/* session.c */
int op_sessions_init(void);
void op_sessions_exit(void);
int op_session_setup(struct op_session *session, const struct oprofile_setup *setup, u32 features);
int op_session_start(struct op_session *session);
void op_session_stop(struct op_session *session);
void op_session_destroy(struct op_session *session);

static inline struct op_cpu *op_session_cpu(struct op_session *session, unsigned long number)
{
	/* Both pointers are published after what they point to is complete. */
	struct op_cpu **cpus = smp_load_acquire(&session->cpus);

	return cpus && number < nr_cpu_ids ? smp_load_acquire(&cpus[number]) : NULL;
}

/* ring.c. Only the ring's own CPU writes to it, from an interrupt or an NMI. */
int op_ring_init(struct op_ring *ring, struct op_session *session);
void op_ring_destroy(struct op_ring *ring);
void op_ring_write(struct op_ring *ring, const struct oprofile_sample *sample,
		   const unsigned long *callers);
/* Adds to a counter of the ring's. */
void op_ring_count(struct op_ring *ring, local_t *counter, long amount);
bool op_ring_ready(const struct op_ring *ring);

/* sample.c */
void op_take_sample(struct op_sampler *sampler, struct pt_regs *regs);

/* stack.c: sets the sample's depths, and returns what follows it, in `scratch`. */
const unsigned long *op_walk_stack(struct oprofile_sample *sample, struct pt_regs *regs,
				   unsigned long *scratch, unsigned int depth);

/* However slow a tick has been, its CPU gets about as long again for its own work. */
static inline s64 op_rest_until(s64 began, s64 ended)
{
	return ended + clamp_t(s64, ended - began, 2 * NSEC_PER_USEC, 100 * NSEC_PER_USEC);
}

/* timer.c and counter.c. These run on the sampler's CPU, and may sleep. */
void op_timer_start(struct op_sampler *sampler);
void op_timer_stop(struct op_sampler *sampler);
bool op_counters_exist(void);
int op_counter_start(struct op_sampler *sampler);
void op_counter_stop(struct op_sampler *sampler);

#ifdef CONFIG_X86_64
/* nmi.c. One session at a time has the NMI timer. */
int op_nmi_init(void);
void op_nmi_exit(void);
void op_nmi_join(struct op_sampler *sampler);
void op_nmi_leave(struct op_sampler *sampler);
void op_nmi_send(struct op_sampler *sender);
#else
static inline int op_nmi_init(void)
{
	return 0;
}
static inline void op_nmi_exit(void)
{
}
static inline void op_nmi_join(struct op_sampler *sampler)
{
}
static inline void op_nmi_leave(struct op_sampler *sampler)
{
}
static inline void op_nmi_send(struct op_sampler *sender)
{
}
#endif
