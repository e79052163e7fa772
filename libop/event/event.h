// SPDX-License-Identifier: GPL-2.0-or-later
/* Event specifications: what users type, checked against what this machine can sample. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "libop/base/error.h"
#include "libop/base/machine.h"
#include "libop/base/text.h"

enum {
	OP_MAX_EVENTS = 24,
	OP_MAX_CORE_TYPES = 8,
	OP_EVENT_NAME_SIZE = 448,
	OP_EVENT_TEXT_SIZE = OP_EVENT_NAME_SIZE + 64
};

/* Bits, so that a listing can ask for several. */
enum op_event_kind {
	OP_KIND_SOFTWARE = 1,
	OP_KIND_HARDWARE = 2, /* perf's generic counters */
	OP_KIND_CACHE = 4,
	OP_KIND_CPU = 8,  /* the CPU's own names, and raw codes */
	OP_KIND_PMU = 16, /* any other PMU in sysfs */
	OP_KIND_TRACEPOINT = 32,
	OP_KIND_PROBE = 64
};

/* How one PMU is asked for an event. */
struct op_event_code {
	uint32_t perf_type;
	uint64_t config[3];
	const char *probed;	    /* a probe's function or file, which config1 points to */
	const char *pmu;	    /* NULL unless `cpus` is set */
	const struct op_cpus *cpus; /* NULL for all */
};

/* Types last as long as the process, and equal ones are the same object. */
struct op_event_type {
	const char *name, *description;
	enum op_event_kind kind;
	uint64_t typed_mask; /* the UNITMASK field; a named mask is part of the name instead */
	uint64_t unit_mask;  /* the mask in effect */
	uint64_t default_period, min_period;
	bool in_nanoseconds, counts_cycles;
	bool kernel_only;   /* it never occurs in user mode */
	bool whole_machine; /* it belongs to a package or a device, and not to a task */
	double scale;	    /* with `unit`, what sysfs says that one count is worth */
	const char *unit;
	/* One for each type of core that has the event, so that their CPUs never overlap. */
	struct op_event_code codes[OP_MAX_CORE_TYPES];
	size_t code_count;
	/* Why there is no code: EOPNOTSUPP if the machine lacks the means, else a wrong name. */
	int problem_code;
	const char *problem;
};

struct op_event_spec {
	const struct op_event_type *type;
	uint64_t count;	 /* as typed; 0 for the default timer */
	uint64_t period; /* events, or nanoseconds, per sample */
	bool kernel, user;
};

struct op_event_list {
	struct op_event_spec at[OP_MAX_EVENTS];
	size_t len;
};

/* Any number of events, for counting. */
struct op_event_set {
	struct op_event_spec *at;
	size_t len, cap;
};

/* TIMER or cpu-clock. */
bool op_event_is_timer(const struct op_event_spec *spec);
bool op_event_is_nmi_timer(const struct op_event_spec *spec);
/* One counter of the CPU, with the same perf type and config on every CPU, and nothing else. */
bool op_event_is_core_counter(const struct op_event_spec *spec);
/*
 * False for probes. The kernel reads an inherited probe's name anew from the memory of the task
 * that forks, where it is not, and then fails the fork.
 */
bool op_event_is_inheritable(const struct op_event_spec *spec);
/*
 * A tracepoint whose every hit is sampled. Some add an amount, such as nanoseconds, with each hit:
 * unless the kernel is asked for that as the sample's period, it writes a sample for each unit.
 */
bool op_event_weighs_itself(const struct op_event_spec *spec);

/* Sets type, config, config1 and config2. False if the event does not exist on that CPU. */
bool op_event_fill_attr(const struct op_event_spec *spec, uint32_t cpu,
			struct perf_event_attr *attr);
void op_event_code_fill_attr(const struct op_event_code *code, struct perf_event_attr *attr);
bool op_event_code_has_cpu(const struct op_event_code *code, uint32_t cpu);

/* Adds the items of a comma list, keeping "pmu/a=1,b=2/" whole. -1 without memory. */
int op_events_split(struct op_list *items, const char *text);
/*
 * Adds the events of a comma list, in the grammar of doc/events.md. An event that may exist at
 * another time, such as a module's tracepoint, passes; op_events_resolve() asks the kernel.
 */
int op_events_parse(struct op_event_list *events, const char *text, struct op_error *error);
/* The same without the COUNT field. Wrong names fail; what the machine lacks passes. */
int op_events_parse_counted(struct op_event_set *events, const char *text, struct op_error *error);
/* Writes all five fields, in a form that op_events_parse() takes. */
void op_event_format(const struct op_event_spec *spec, char text[OP_EVENT_TEXT_SIZE]);

/* Makes the timer of an empty list, of "default" and of cycle events. Call it before resolving. */
void op_events_prefer_timer(struct op_event_list *events);
/*
 * Makes the list one that can be sampled, with a warning for each change: an empty list gets the
 * default event, the timer stands in for a missing cycle counter, and kernel sampling is dropped
 * where it is forbidden. `hz`, unless 0, sets the rate of timers and cycle counters.
 */
int op_events_resolve(struct op_event_list *events, uint64_t hz, struct op_error *error);

/* Lists the events that this machine has, except tracepoints, in ophelp's layout. */
void op_events_print(FILE *out);

/* perf_event_open(2), close-on-exec. Under a seccomp filter that would kill for it, EPERM. */
int op_perf_open(struct perf_event_attr *attr, int pid, int cpu);
int op_perf_open_cgroup(struct perf_event_attr *attr, int cgroup_dir, int cpu);
/* Explains a refusal of op_perf_open(), given in errno, and names the remedy. Returns -1. */
int op_perf_explain(struct op_error *error, const char *what, bool whole_machine);
/* 0 if this process may count cycles, or sample them, or else the errno. */
int op_perf_try_cycles(bool sampling);
