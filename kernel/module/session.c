// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's life. Sampling starts and stops through the CPU hotplug machinery, which calls back
 * on each online CPU: so one piece of code serves START, STOP and CPUs that come and go.
 */
#include <linux/cpuhotplug.h>
#include <linux/log2.h>
#include <linux/perf_event.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "module.h"

static enum cpuhp_state hotplug_state;
static atomic_t session_count;
static struct op_session *nmi_owner;

static int check_counter(const struct oprofile_event *event, u32 features)
{
	/* The others fire in contexts that the rings are not made for. */
	if (event->perf_type == PERF_TYPE_SOFTWARE || event->perf_type == PERF_TYPE_TRACEPOINT ||
	    event->perf_type == PERF_TYPE_BREAKPOINT)
		return -EINVAL;
	if (event->period < OPROFILE_MIN_COUNT)
		return -ERANGE;
	return features & OPROFILE_HAS_COUNTERS ? 0 : -EOPNOTSUPP;
}

static int check_events(const struct oprofile_setup *setup, u32 features, bool *wants_nmi)
{
	u64 rate = 0;
	int i, result;

	if (!setup->event_count || setup->event_count > OPROFILE_MAX_EVENTS ||
	    memchr_inv(setup->events + setup->event_count, 0,
		       (OPROFILE_MAX_EVENTS - setup->event_count) * sizeof(*setup->events)))
		return -EINVAL;
	for (i = 0; i < setup->event_count; i++) {
		const struct oprofile_event *event = &setup->events[i];

		if (!event->modes || event->modes & ~(OPROFILE_IN_KERNEL | OPROFILE_IN_USER))
			return -EINVAL;
		if (!event->period || event->period > OPROFILE_MAX_PERIOD)
			return -ERANGE;
		if (event->kind == OPROFILE_COUNTER) {
			result = check_counter(event, features);
			if (result)
				return result;
			continue;
		}
		if (event->kind == OPROFILE_NMI_TIMER && !*wants_nmi)
			*wants_nmi = true;
		else if (event->kind != OPROFILE_TIMER)
			return -EINVAL;
		if (event->perf_type || event->perf_config)
			return -EINVAL;
		rate += div64_u64(NSEC_PER_SEC, event->period);
	}
	if (rate > OPROFILE_MAX_RATE)
		return -ERANGE;
	if (*wants_nmi && (!(features & OPROFILE_HAS_NMI) || num_online_cpus() < 2))
		return -EOPNOTSUPP;
	return 0;
}

static int check_sizes(const struct oprofile_setup *setup)
{
	if (!is_power_of_2(setup->ring_size) || !setup->watermark ||
	    setup->watermark > setup->ring_size)
		return -EINVAL;
	if (setup->ring_size < PAGE_SIZE || setup->ring_size > OPROFILE_MAX_RING ||
	    (u64)setup->ring_size * num_present_cpus() > OPROFILE_MAX_RINGS ||
	    setup->stack_depth > OPROFILE_MAX_DEPTH)
		return -ERANGE;
	return 0;
}

int op_session_setup(struct op_session *session, const struct oprofile_setup *setup, u32 features)
{
	bool wants_nmi = false;
	struct op_cpu **cpus;
	int result;

	if (session->configured)
		return -EALREADY;
	result = check_sizes(setup) ?: check_events(setup, features, &wants_nmi);
	if (result)
		return result;
	cpus = kcalloc(nr_cpu_ids, sizeof(*cpus), GFP_KERNEL);
	if (!cpus)
		return -ENOMEM;
	if (atomic_inc_return(&session_count) > OPROFILE_MAX_SESSIONS)
		result = -EUSERS;
	else if (wants_nmi && cmpxchg(&nmi_owner, NULL, session))
		result = -EBUSY;
	if (result) {
		atomic_dec(&session_count);
		kfree(cpus);
		return result;
	}
	session->setup = *setup;
	session->pid_namespace = get_pid_ns(task_active_pid_ns(current));
	session->configured = true;
	smp_store_release(&session->cpus, cpus); /* for op_session_cpu() */
	return 0;
}

static void destroy_cpu(struct op_cpu *cpu)
{
	if (!cpu)
		return;
	op_ring_destroy(&cpu->ring);
	kfree(cpu->stacks[0]);
	kfree(cpu);
}

static struct op_cpu *create_cpu(struct op_session *session, unsigned int number)
{
	const struct oprofile_setup *setup = &session->setup;
	size_t stack_size = setup->stack_depth + 2 * OP_STACK_SLACK +
			    sizeof(struct oprofile_top) / sizeof(long);
	struct op_cpu *cpu = kzalloc(struct_size(cpu, samplers, setup->event_count), GFP_KERNEL);
	int i;

	if (!cpu)
		return NULL;
	cpu->session = session;
	cpu->number = number;
	cpu->stacks[0] = kcalloc(2 * stack_size, sizeof(unsigned long), GFP_KERNEL);
	if (op_ring_init(&cpu->ring, session) || !cpu->stacks[0]) {
		destroy_cpu(cpu);
		return NULL;
	}
	cpu->stacks[1] = cpu->stacks[0] + stack_size;
	for (i = 0; i < setup->event_count; i++) {
		cpu->samplers[i].cpu = cpu;
		cpu->samplers[i].event = &setup->events[i];
	}
	smp_store_release(&session->cpus[number], cpu); /* for op_session_cpu() */
	return cpu;
}

static int stop_cpu(unsigned int number, struct hlist_node *node)
{
	struct op_session *session = hlist_entry(node, struct op_session, hotplug);
	struct op_cpu *cpu = session->cpus[number];
	int i;

	for (i = 0; cpu && i < session->setup.event_count; i++) {
		struct op_sampler *sampler = &cpu->samplers[i];

		if (!sampler->running)
			continue;
		if (sampler->event->kind == OPROFILE_COUNTER)
			op_counter_stop(sampler);
		else
			op_timer_stop(sampler);
		sampler->running = false;
	}
	return 0;
}

/* It never fails, since that would keep the CPU offline. */
static int start_cpu(unsigned int number, struct hlist_node *node)
{
	struct op_session *session = hlist_entry(node, struct op_session, hotplug);
	struct op_cpu *cpu = session->cpus[number] ?: create_cpu(session, number);
	int i, result = cpu ? 0 : -ENOMEM;

	for (i = 0; cpu && i < session->setup.event_count; i++) {
		struct op_sampler *sampler = &cpu->samplers[i];
		int error = 0;

		if (sampler->event->kind == OPROFILE_COUNTER)
			error = op_counter_start(sampler);
		else
			op_timer_start(sampler);
		sampler->running = !error;
		result = result ?: error;
	}
	if (result) {
		WRITE_ONCE(session->start_error, result);
		pr_warn_ratelimited(OPROFILE_NAME ": CPU %u cannot sample every event: error %d\n",
				    number, result);
	}
	return 0;
}

int op_session_start(struct op_session *session)
{
	int result;

	if (!session->configured)
		return -EINVAL;
	if (session->running)
		return -EALREADY;
	WRITE_ONCE(session->start_error, 0);
	result = cpuhp_state_add_instance(hotplug_state, &session->hotplug);
	session->running = !result;
	result = result ?: READ_ONCE(session->start_error);
	if (result)
		op_session_stop(session);
	return result;
}

void op_session_stop(struct op_session *session)
{
	if (session->running)
		cpuhp_state_remove_instance(hotplug_state, &session->hotplug);
	session->running = false;
}

void op_session_destroy(struct op_session *session)
{
	unsigned int number;

	if (!session->configured)
		return;
	op_session_stop(session);
	for_each_possible_cpu(number)
		destroy_cpu(session->cpus[number]);
	kfree(session->cpus);
	put_pid_ns(session->pid_namespace);
	cmpxchg(&nmi_owner, session, NULL);
	atomic_dec(&session_count);
}

int op_sessions_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, OPROFILE_NAME ":online", start_cpu,
					    stop_cpu);

	hotplug_state = state;
	return min(state, 0);
}

void op_sessions_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
