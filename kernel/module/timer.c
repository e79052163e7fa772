// SPDX-License-Identifier: GPL-2.0-or-later
/* A timer on each CPU, which samples its own CPU or, for the NMI timer, has another sampled. */
#include <asm/irq_regs.h>
#include <linux/math64.h>
#include <linux/random.h>
#include <linux/version.h>

#include "module.h"

/*
 * Uniform from a half to one and a half times the mean: a range of one whole mean leaves no trace
 * of the last tick's phase in a program that repeats at that period or at a fraction of it.
 */
static u64 next_period(struct op_sampler *sampler)
{
	u64 mean = sampler->event->period;

	/* A linear congruential generator (Knuth's constants), whose high half is good enough. */
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return mean / 2 + mul_u64_u32_shr(mean, sampler->random >> 32, 32);
}

/* Counts the ticks that belonged in a time which a late timer passes over. */
static void skip(struct op_sampler *sampler, u64 time)
{
	struct op_ring *ring = &sampler->cpu->ring;
	u64 ticks =
		div64_u64_rem(sampler->skipped + time, sampler->event->period, &sampler->skipped);

	op_ring_count(ring, &ring->missed, ticks);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct op_sampler *sampler = container_of(timer, struct op_sampler, timer);
	ktime_t due = hrtimer_get_expires(timer), now;

	if (sampler->event->kind == OPROFILE_NMI_TIMER)
		op_nmi_send(sampler);
	else
		op_take_sample(sampler, get_irq_regs());

	now = op_rest_until(due, ktime_get());
	due += next_period(sampler);
	if (due <= now) {
		now += next_period(sampler) / 2;
		skip(sampler, now - due);
		due = now;
	}
	hrtimer_set_expires(timer, due);
	return HRTIMER_RESTART;
}

void op_timer_start(struct op_sampler *sampler)
{
	const enum hrtimer_mode mode = HRTIMER_MODE_REL_PINNED_HARD;

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
	hrtimer_setup(&sampler->timer, tick, CLOCK_MONOTONIC, mode);
#else
	hrtimer_init(&sampler->timer, CLOCK_MONOTONIC, mode);
	sampler->timer.function = tick;
#endif
	sampler->random = get_random_u64();
	if (sampler->event->kind == OPROFILE_NMI_TIMER)
		op_nmi_join(sampler);
	hrtimer_start(&sampler->timer, next_period(sampler), mode);
}

void op_timer_stop(struct op_sampler *sampler)
{
	hrtimer_cancel(&sampler->timer);
	if (sampler->event->kind == OPROFILE_NMI_TIMER)
		op_nmi_leave(sampler);
}
