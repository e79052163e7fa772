// SPDX-License-Identifier: GPL-2.0-or-later
/* The events that this machine has, for listings and suggestions. */
#pragma once

#include "libop/event/event.h"

#define OP_KINDS_LISTED (~(unsigned)OP_KIND_TRACEPOINT)
#define OP_TIMER_CPU_TYPE "CPU with timer interrupt"

struct op_event_mask {
	const char *name, *description;
	uint64_t value;
	bool is_default;
};

/* It lasts only for the visit. */
struct op_event_entry {
	const char *name, *description;
	enum op_event_kind kind;
	uint64_t min_period;
	const struct op_event_mask *masks;
	size_t mask_count;
};

struct op_event_visitor {
	unsigned kinds;
	bool absent_too; /* also the counters that the kernel does not offer here */
	void (*visit)(void *context, const struct op_event_entry *entry);
	void *context;
};

/* Fails only if tracepoints are wanted and cannot be read. */
int op_events_visit(const struct op_event_visitor *visitor, struct op_error *error);
uint64_t op_event_default_mask(const struct op_event_entry *entry);

/* The CPU's model if it has counters, or else OProfile's words for a timer. */
void op_events_cpu_type(char *text, size_t size);
/* Takes the CPU's own names from this model of libpfm4. Call it before any other function. */
int op_events_assume_cpu(const char *name, char *description, size_t size, struct op_error *error);

void op_events_print_title(FILE *out, const char *cpu_type);
/* A visitor that prints in ophelp's layout. Its context is the FILE. */
void op_events_print_entry(void *out, const struct op_event_entry *entry);
