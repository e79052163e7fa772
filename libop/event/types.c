// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/event/types.h"

#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#include "libop/base/file.h"
#include "libop/base/machine.h"

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

/* Counters' default periods are primes, so that they do not keep step with a loop. */
const struct op_event_type op_event_types[] = {
	{ "TIMER", "CPU time, in nanoseconds", SOFTWARE(CPU_CLOCK), 1000000, 10000 },
	{ "CPU_CLK_UNHALTED", "Clock cycles when not halted", HARDWARE(CPU_CYCLES), 2500009, 6000 },
	{ "cycles", "Clock cycles when not halted", HARDWARE(CPU_CYCLES), 2500009, 6000 },
	{ "instructions", "Instructions retired", HARDWARE(INSTRUCTIONS), 2500009, 6000 },
	{ "branches", "Branches retired", HARDWARE(BRANCH_INSTRUCTIONS), 500009, 3000 },
	{ "branch-misses", "Mispredicted branches", HARDWARE(BRANCH_MISSES), 10007, 500 },
	{ "cache-references", "Last-level cache accesses", HARDWARE(CACHE_REFERENCES), 50021, 500 },
	{ "cache-misses", "Last-level cache misses", HARDWARE(CACHE_MISSES), 10007, 500 },
	{ "cpu-clock", "CPU time, in nanoseconds", SOFTWARE(CPU_CLOCK), 1000000, 10000 },
	{ "page-faults", "Page faults", SOFTWARE(PAGE_FAULTS), 1, 1 },
	{ "major-faults", "Page faults that needed I/O", SOFTWARE(PAGE_FAULTS_MAJ), 1, 1 },
	{ 0 },
};

bool op_event_is_timer(const struct op_event_spec *spec)
{
	return spec->type->perf_type == PERF_TYPE_SOFTWARE &&
	       spec->type->perf_config == PERF_COUNT_SW_CPU_CLOCK;
}

int op_perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	attr->size = sizeof(*attr);
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int op_perf_explain(struct op_error *error, const char *what, bool whole_machine)
{
	int code = errno;
	long paranoid = op_read_number("/proc/sys/kernel/perf_event_paranoid", -1);
	long needed = whole_machine ? 0 : 2;
	bool denied = code == EACCES || code == EPERM;

	op_error_set(error, code, "cannot sample %s: %s. ", what, strerror(code));
	if (denied && geteuid() != 0 && paranoid > needed)
		op_error_append(error,
				"kernel.perf_event_paranoid is %ld: run as root, or have root run "
				"`sysctl kernel.perf_event_paranoid=%ld`.",
				paranoid, needed);
	else if (denied)
		op_error_append(error,
				"Only root may profile another user's process; and in a container, "
				"perf_event_open must be allowed (--cap-add=PERFMON).");
	else if (code == EMFILE)
		op_error_append(error,
				"Each thread needs descriptors for each CPU: raise `ulimit -n`.");
	else if (code == ENOSYS)
		op_error_append(error, "The kernel needs CONFIG_PERF_EVENTS, and no filter on it.");
	else if (code == ESRCH)
		op_error_append(error, "Check the process ID.");
	else
		op_error_append(error, "Try --events=TIMER, which needs no counters.");
	return -1;
}

int op_event_probe(const struct op_event_type *type, bool kernel)
{
	struct perf_event_attr attr = {
		.type = type->perf_type,
		.config = type->perf_config,
		.sample_period = type->default_period,
		.disabled = 1,
		.exclude_kernel = !kernel,
		.exclude_hv = !kernel,
	};
	op_auto_close int fd = op_perf_open(&attr, 0, -1);

	return fd < 0 ? errno : 0;
}

/* The software events exist even where this user may not sample them. */
static bool exists(const struct op_event_type *type)
{
	return type->perf_type == PERF_TYPE_SOFTWARE || !op_event_probe(type, false);
}

void op_events_suggest(struct op_error *error)
{
	const char *separator = "\nThis machine has: ";

	for (const struct op_event_type *type = op_event_types; type->name; type++) {
		if (exists(type)) {
			op_error_append(error, "%s%s", separator, type->name);
			separator = ", ";
		}
	}
}

void op_events_print(FILE *out)
{
	struct op_machine machine;

	op_machine_describe(&machine);
	fprintf(out, "oprofile: available events for CPU type \"%s\"\n\n",
		exists(OP_CYCLES_TYPE) ? machine.cpu_model : "CPU with timer interrupt");
	for (const struct op_event_type *type = op_event_types; type->name; type++)
		if (exists(type))
			fprintf(out, "%s: (counter: all)\n\t%s (min count: %" PRIu64 ")\n",
				type->name, type->description, type->min_period);
}
