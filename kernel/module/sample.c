// SPDX-License-Identifier: GPL-2.0-or-later
/* What every timer, NMI and counter does when it fires. */
#include <linux/cgroup.h>
#include <linux/hardirq.h>
#include <linux/pid_namespace.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>

#include "module.h"

/* A handler cannot be preempted, which keeps the task's cgroups in being. */
static u64 current_cgroup(void)
{
#ifdef CONFIG_CGROUP_PERF
	const struct css_set *set = rcu_dereference_raw(current->cgroups);

	return cgroup_id(set->subsys[perf_event_cgrp_id]->cgroup);
#else
	return 0;
#endif
}

void op_take_sample(struct op_sampler *sampler, struct pt_regs *regs)
{
	struct op_cpu *cpu = sampler->cpu;
	struct op_session *session = cpu->session;
	struct oprofile_sample sample = { .event = sampler->event - session->setup.events };
	const unsigned long *callers = NULL;

	if (!regs) {
		op_ring_count(&cpu->ring, &cpu->ring.missed, 1);
		return;
	}
	if (!(sampler->event->modes & (user_mode(regs) ? OPROFILE_IN_USER : OPROFILE_IN_KERNEL)))
		return;
	sample.flags = user_mode(regs) ? 0 : OPROFILE_SAMPLE_KERNEL;
	sample.address = instruction_pointer(regs);
	sample.time = ktime_get_mono_fast_ns();
	/* A task that has been reaped, or that lies outside the namespace, has the ID 0. */
	if (pid_alive(current)) {
		sample.pid = task_tgid_nr_ns(current, session->pid_namespace);
		sample.tid = task_pid_nr_ns(current, session->pid_namespace);
		sample.cgroup = current_cgroup();
	}
	if (session->setup.stack_depth)
		callers = op_walk_stack(&sample, regs, cpu->stacks[!!in_nmi()],
					session->setup.stack_depth);
	op_ring_write(&cpu->ring, &sample, callers);
}
