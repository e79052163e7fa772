// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/machine.h"
#include "libop/event/types.h"

static bool counts_cycles(const struct op_event_spec *spec)
{
	return spec->type->perf_type == PERF_TYPE_HARDWARE &&
	       spec->type->perf_config == PERF_COUNT_HW_CPU_CYCLES;
}

static void use_type(struct op_event_spec *spec, const struct op_event_type *type)
{
	spec->type = type;
	spec->period = type->default_period;
	spec->count = type == OP_TIMER_TYPE ? 0 : spec->period;
}

static int choose_type(struct op_event_spec *spec, struct op_error *error)
{
	if (!spec->period) /* the default event */
		use_type(spec, OP_CYCLES_TYPE);
	if (spec->type->perf_type == PERF_TYPE_SOFTWARE || !op_event_probe(spec->type, false))
		return 0;
	if (!counts_cycles(spec)) {
		op_error_set(error, ENOENT,
			     "Cannot find event %s: this machine has no counter for it",
			     spec->type->name);
		op_events_suggest(error);
		return -1;
	}
	op_warn("note: this machine offers no hardware cycle counter; using the timer.");
	use_type(spec, OP_TIMER_TYPE);
	return 0;
}

static void set_rate(struct op_event_spec *spec, uint64_t hz)
{
	long limit = op_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
	bool timer = op_event_is_timer(spec);

	if (hz) {
		struct op_machine machine;
		uint64_t per_second = OP_SECOND;

		if (!timer) {
			op_machine_describe(&machine);
			per_second = (machine.cpu_khz ?: OP_CYCLES_TYPE->default_period) * 1000;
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
		if (!spec->user)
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
	int refusal = op_event_probe(OP_TIMER_TYPE, false);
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
		if (op_event_is_timer(spec) || counts_cycles(spec)) {
			set_rate(spec, hz);
			has_rate = true;
		}
	}
	if (hz && !has_rate)
		return op_fail(error, EINVAL,
			       "a rate applies only to the timer and to cycles; give other events "
			       "a count, as in NAME:COUNT");
	if (op_event_probe(OP_TIMER_TYPE, true) && drop_kernel(events, error))
		return -1;
	return check_repeats(events, error);
}
