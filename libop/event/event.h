// SPDX-License-Identifier: GPL-2.0-or-later
/* Event specifications: what users type, checked against what this machine can sample. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "libop/base/error.h"

enum {
	OP_MAX_EVENTS = 24,
	OP_EVENT_TEXT_SIZE = 96
};

struct op_event_type {
	const char *name, *description;
	uint32_t perf_type;
	uint64_t perf_config;
	uint64_t default_period, min_period;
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

bool op_event_is_timer(const struct op_event_spec *spec);

/*
 * Adds the events of a comma list, each "TIMER[:NANOSECONDS]",
 * "NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]" or "default". It checks the text alone;
 * op_events_resolve() asks the kernel.
 */
int op_events_parse(struct op_event_list *events, const char *text, struct op_error *error);
/* Writes all five fields, in a form that op_events_parse() takes. */
void op_event_format(const struct op_event_spec *spec, char text[OP_EVENT_TEXT_SIZE]);

/*
 * Makes the list one that can be sampled, with a warning for each change: an empty list gets the
 * default event, the timer stands in for a missing cycle counter, and kernel sampling is dropped
 * where it is forbidden. `hz`, unless 0, sets the rate of timers and cycle counters.
 */
int op_events_resolve(struct op_event_list *events, uint64_t hz, struct op_error *error);

/* Lists the events that this machine has, in ophelp's layout. */
void op_events_print(FILE *out);

/* perf_event_open(2), close-on-exec. */
int op_perf_open(struct perf_event_attr *attr, int pid, int cpu);
/* Explains a refusal of op_perf_open(), given in errno, and names the remedy. Returns -1. */
int op_perf_explain(struct op_error *error, const char *what, bool whole_machine);
