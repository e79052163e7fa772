// SPDX-License-Identifier: GPL-2.0-or-later
/* The open counters, and the rows of a report that they add up to. */
#pragma once

#include "utils/count/options.h"
#include "utils/count/reading.h"

enum count_state {
	COUNT_NOT_SUPPORTED, /* the machine lacks the event */
	COUNT_NOT_COUNTED,   /* it never had a turn on a counter, or is forbidden */
	COUNT_COUNTED
};

struct count_row {
	struct op_event_spec spec;
	int place; /* the CPU or thread; -1 for all together */
	enum count_state state;
	struct count_total total; /* between the last two readings */
};

struct counter {
	int fd;
	struct count_reading last;
};

/* One event in one thread, on one CPU, or both. It has a counter for each type of core. */
struct count_cell {
	size_t row, first, count;
	int clock;     /* the counter that tells how long the thread was on the CPU, or -1 */
	bool scalable; /* it could have run whenever it was enabled */
};

struct counters {
	OP_VEC(struct count_row) rows;
	OP_VEC(struct count_cell) cells;
	OP_VEC(struct counter) open;
	size_t slow_to_close;
};

static inline bool count_needs_hardware(const struct op_event_spec *spec)
{
	return !(spec->type->kind & (OP_KIND_SOFTWARE | OP_KIND_TRACEPOINT | OP_KIND_PROBE));
}

/* The counters of a command start at its exec, and all others at counters_switch(). */
int counters_open(struct counters *counters, const struct count_options *options, pid_t command,
		  struct op_error *error);
void counters_switch(bool on);
/* Sets the rows to what has been counted since the last call. */
int counters_read(struct counters *counters, struct op_error *error);
/* Call it last, with the output flushed. */
void counters_free(struct counters *counters);
