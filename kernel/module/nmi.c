// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The NMI timer. A timer cannot interrupt code that has interrupts off, but an NMI can, and without
 * counters only another CPU can send one. So the CPUs form a circle, in which each one's timer has
 * the next sampled.
 */
#include <linux/delay.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>
#include <linux/timekeeping.h>
#include <linux/version.h>

#include <asm/apic.h>
#include <asm/nmi.h>

#include "module.h"

#define DELIVERY_TIMEOUT_MS 1000
/* How long after a claim its NMI may still be on its way. */
#define STRAGGLER_TIME (200 * NSEC_PER_USEC)

struct nmi_cpu {
	struct op_sampler *sampler;
	atomic_t expected; /* an NMI carries no data, so this is how we know our own */
	u64 sent_at, claimed_at, rests_until;
};

static DEFINE_PER_CPU(struct nmi_cpu, nmi_cpus);
static struct cpumask circle;

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	struct nmi_cpu *cpu = this_cpu_ptr(&nmi_cpus);
	struct op_sampler *sampler;

	if (!atomic_read_acquire(&cpu->expected))
		return NMI_DONE;
	sampler = READ_ONCE(cpu->sampler);
	if (sampler)
		op_take_sample(sampler, regs);
	cpu->claimed_at = ktime_get_mono_fast_ns();
	WRITE_ONCE(cpu->rests_until, op_rest_until(READ_ONCE(cpu->sent_at), cpu->claimed_at));
	atomic_set_release(&cpu->expected, 0);
	return NMI_HANDLED;
}

/*
 * If a counter's NMI comes just before ours, the claim is spent on it, and ours then finds nobody.
 * Each claim can excuse one such NMI.
 */
static int handle_unknown_nmi(unsigned int type, struct pt_regs *regs)
{
	u64 claimed_at = this_cpu_xchg(nmi_cpus.claimed_at, 0);

	return claimed_at && ktime_get_mono_fast_ns() - claimed_at < STRAGGLER_TIME ? NMI_HANDLED
										    : NMI_DONE;
}

/*
 * Nothing masks an NMI, so a CPU that got them as fast as it can take them would do nothing else.
 * It gets none until it has taken the last and has had its rest.
 */
static bool reserve(struct nmi_cpu *target)
{
	u64 now = ktime_get_mono_fast_ns();

	if (atomic_read_acquire(&target->expected) || now < READ_ONCE(target->rests_until))
		return false;
	WRITE_ONCE(target->sent_at, now);
	return !atomic_xchg(&target->expected, 1);
}

void op_nmi_send(struct op_sampler *sender)
{
	unsigned int self = sender->cpu->number, target = cpumask_next(self, &circle);

	if (target >= nr_cpu_ids)
		target = cpumask_first(&circle);
	if (target == self || target >= nr_cpu_ids || !reserve(&per_cpu(nmi_cpus, target))) {
		op_ring_count(&sender->cpu->ring, &sender->cpu->ring.missed, 1);
		return;
	}
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 6, 0)
	__apic_send_IPI_mask(cpumask_of(target), NMI_VECTOR);
#else
	apic->send_IPI_mask(cpumask_of(target), NMI_VECTOR);
#endif
}

void op_nmi_join(struct op_sampler *sampler)
{
	WRITE_ONCE(per_cpu(nmi_cpus, sampler->cpu->number).sampler, sampler);
	cpumask_set_cpu(sampler->cpu->number, &circle);
}

/* It runs on the sampler's own CPU, so no NMI is using the sampler when it returns. */
void op_nmi_leave(struct op_sampler *sampler)
{
	struct nmi_cpu *cpu = &per_cpu(nmi_cpus, sampler->cpu->number);
	int waited;

	cpumask_clear_cpu(sampler->cpu->number, &circle);
	WRITE_ONCE(cpu->sampler, NULL);
	/* Senders have interrupts off, so this outlasts any that saw the CPU in the circle. */
	synchronize_rcu_expedited();
	/* The last NMI must not find the CPU dead, or the module gone. */
	for (waited = 0; atomic_read(&cpu->expected) && waited < DELIVERY_TIMEOUT_MS; waited++)
		usleep_range(1000, 2000);
	atomic_set(&cpu->expected, 0);
}

int op_nmi_init(void)
{
	int result = register_nmi_handler(NMI_LOCAL, handle_nmi, 0, OPROFILE_NAME);

	if (result)
		return result;
	result = register_nmi_handler(NMI_UNKNOWN, handle_unknown_nmi, 0, OPROFILE_NAME);
	if (result)
		unregister_nmi_handler(NMI_LOCAL, OPROFILE_NAME);
	return result;
}

void op_nmi_exit(void)
{
	unregister_nmi_handler(NMI_UNKNOWN, OPROFILE_NAME);
	unregister_nmi_handler(NMI_LOCAL, OPROFILE_NAME);
}
