// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples on the overflows of hardware counters, which the kernel's perf core programs for us. */
#include <linux/cpu.h>
#include <linux/perf_event.h>

#include "module.h"

/* What the perf core sets `hw.interrupts` to when it pauses an event for firing too often. */
#define THROTTLED (~0ULL)

static void overflow(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	struct op_sampler *sampler = counter->overflow_handler_context;
	struct op_ring *ring = &sampler->cpu->ring;

	if (counter->hw.interrupts == THROTTLED)
		op_ring_count(ring, &ring->throttled, 1);
	op_take_sample(sampler, regs);
}

static struct perf_event *create(const struct oprofile_event *event, unsigned int cpu,
				 void *context)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->perf_type,
		.config = event->perf_config,
		.sample_period = event->period,
		.disabled = 1,
		.exclude_kernel = !(event->modes & OPROFILE_IN_KERNEL),
		.exclude_user = !(event->modes & OPROFILE_IN_USER),
	};
	struct perf_event *counter =
		perf_event_create_kernel_counter(&attr, cpu, NULL, overflow, context);

	/* A type's number does not tell whether it is one of this CPU's own counters. */
	if (!IS_ERR(counter) && counter->pmu->task_ctx_nr != perf_hw_context) {
		perf_event_release_kernel(counter);
		return ERR_PTR(-EOPNOTSUPP);
	}
	return counter;
}

bool op_counters_exist(void)
{
	static const struct oprofile_event cycles = {
		.modes = OPROFILE_IN_KERNEL | OPROFILE_IN_USER,
		.perf_type = PERF_TYPE_HARDWARE,
		.perf_config = PERF_COUNT_HW_CPU_CYCLES,
		.period = 1000000,
	};
	struct perf_event *counter = create(&cycles, cpumask_first(cpu_online_mask), NULL);

	if (IS_ERR(counter))
		return false;
	perf_event_release_kernel(counter);
	return true;
}

int op_counter_start(struct op_sampler *sampler)
{
	struct perf_event *counter = create(sampler->event, sampler->cpu->number, sampler);

	if (IS_ERR(counter))
		return PTR_ERR(counter);
	sampler->counter = counter;
	perf_event_enable(counter);
	return 0;
}

void op_counter_stop(struct op_sampler *sampler)
{
	perf_event_release_kernel(sampler->counter);
	sampler->counter = NULL;
}
