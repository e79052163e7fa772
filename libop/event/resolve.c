// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/machine.h"
#include "libop/event/pmu.h"
#include "libop/event/types.h"

static void use_type(struct op_event_spec *spec, const struct op_event_type *type)
{
	spec->type = type;
	spec->period = type->default_period;
	spec->count = type == &op_timer_type ? 0 : spec->period;
}

void op_events_prefer_timer(struct op_event_list *events)
{
	if (!events->len)
		events->at[events->len++] = (struct op_event_spec){ .type = &op_default_type,
								    .kernel = true,
								    .user = true };
	for (struct op_event_spec *spec = events->at; spec < events->at + events->len; spec++)
		if (spec->type == &op_default_type || spec->type->counts_cycles)
			use_type(spec, &op_timer_type);
}

static int fail_refused(const struct op_event_type *type, int refusal, struct op_error *error)
{
	if (refusal == EACCES || refusal == EPERM)
		return op_fail(error, refusal, "Cannot sample event %s: %s. Run as root.",
			       type->name, strerror(refusal));
	if (type->kind == OP_KIND_PROBE)
		return op_fail(error, ENOENT, "Cannot find event %s: the kernel %s", type->name,
			       refusal == ENOENT ? "has no such function; /proc/kallsyms lists them"
						 : "will not probe that function");
	if (!op_event_try(type, 0, true) || !op_event_try(type, 0, false))
		return op_fail(error, EOPNOTSUPP,
			       "Event %s can be counted, as ocount does, but not sampled",
			       type->name);
	return op_fail(error, ENOENT,
		       "Cannot find event %s: this machine has no counter for it. ophelp lists "
		       "those that it has.",
		       type->name);
}

/* Closing a tracepoint takes the kernel tens of milliseconds, and tracefs has vouched for it. */
static int try_sampling(const struct op_event_spec *spec)
{
	if (spec->type->kind & (OP_KIND_SOFTWARE | OP_KIND_TRACEPOINT))
		return 0;
	int refusal = op_event_try(spec->type, spec->period, false);

	/* Some PMUs cannot tell the modes apart. */
	if ((refusal == EINVAL || refusal == EOPNOTSUPP) && spec->kernel && spec->user)
		return op_event_try(spec->type, spec->period, true);
	return refusal;
}

static int choose_type(struct op_event_spec *spec, struct op_error *error)
{
	if (spec->type == &op_default_type) {
		const struct op_event_type *cycles = op_generic_find("CPU_CLK_UNHALTED", error);

		if (!cycles)
			return -1;
		use_type(spec, cycles);
	}
	const struct op_event_type *type = spec->type;

	if (type->problem)
		return op_fail(error, type->problem_code, "%s", type->problem);
	int refusal = try_sampling(spec);

	if (refusal && !type->counts_cycles)
		return fail_refused(type, refusal, error);
	if (refusal) {
		op_warn("note: this machine offers no hardware cycle counter; using the timer.");
		use_type(spec, &op_timer_type);
	} else if (type->kind == OP_KIND_CPU && type->code_count < op_pmu_cores().len) {
		op_warn("note: %s exists only on some types of core; the others yield no samples.",
			type->name);
	}
	return 0;
}

static void set_rate(struct op_event_spec *spec, uint64_t hz)
{
	long limit = op_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
	bool timer = op_event_is_timer(spec);

	if (hz) {
		struct op_machine machine;
		uint64_t per_second = OP_SECOND;

		if (spec->type->counts_cycles) {
			op_machine_describe(&machine);
			per_second = (machine.cpu_khz ?: OP_CYCLES_PERIOD) * 1000;
		}
		spec->count = spec->period = OP_MAX(per_second / hz, spec->type->min_period);
	}
	if (timer && limit > 0 && spec->period < OP_SECOND / (uint64_t)limit) {
		spec->count = spec->period = OP_SECOND / (uint64_t)limit;
		op_warn("note: sampling at %ld Hz, the limit that "
			"kernel.perf_event_max_sample_rate sets.",
			limit);
	}
}

static int drop_kernel(struct op_event_list *events, struct op_error *error)
{
	long paranoid = op_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
	bool dropped = false;

	for (struct op_event_spec *spec = events->at; spec < events->at + events->len; spec++) {
		if (!spec->user || spec->type->kernel_only)
			return op_fail(error, EACCES,
				       "%s is to sample only the kernel, which "
				       "kernel.perf_event_paranoid=%ld "
				       "forbids. Run as root, or have root set it to 1.",
				       spec->type->name, paranoid);
		dropped |= spec->kernel;
		spec->kernel = false;
	}
	if (dropped)
		op_warn("note: sampling user code only, because kernel.perf_event_paranoid is %ld. "
			"For the kernel too, run as root or have root set it to 1.",
			paranoid);
	return 0;
}

/* Two such events would be one column in a report, with every sample in it twice. */
static int check_repeats(const struct op_event_list *events, struct op_error *error)
{
	for (size_t i = 0; i < events->len; i++) {
		for (size_t j = 0; j < i; j++) {
			const struct op_event_spec *a = &events->at[i], *b = &events->at[j];

			if (a->type == b->type && a->count == b->count &&
			    ((a->kernel && b->kernel) || (a->user && b->user)))
				return op_fail(
					error, EINVAL,
					"Event %s would be sampled twice; leave one of them out",
					a->type->name);
		}
	}
	return 0;
}

int op_events_resolve(struct op_event_list *events, uint64_t hz, struct op_error *error)
{
	int refusal = op_event_try(&op_timer_type, op_timer_type.default_period, false);
	bool has_rate = false;

	if (refusal) {
		errno = refusal;
		return op_perf_explain(error, "through perf_event", false);
	}
	if (!events->len && op_events_parse(events, "default", error))
		return -1;
	for (struct op_event_spec *spec = events->at; spec < events->at + events->len; spec++) {
		if (choose_type(spec, error))
			return -1;
		if (spec->type->in_nanoseconds || spec->type->counts_cycles) {
			set_rate(spec, hz);
			has_rate = true;
		}
	}
	if (hz && !has_rate)
		return op_fail(error, EINVAL,
			       "a rate applies only to the timer and to cycles; give other events "
			       "a count, as in NAME:COUNT");
	if (op_event_try(&op_timer_type, op_timer_type.default_period, true) &&
	    drop_kernel(events, error))
		return -1;
	return check_repeats(events, error);
}
