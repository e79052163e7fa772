// SPDX-License-Identifier: GPL-2.0-or-later
/* Event types: how they are kept, and the places that names come from. Private to libop/event. */
#pragma once

#include "libop/event/listing.h"

/* Counters' default periods are primes, so that they do not keep step with a loop. */
enum {
	OP_CYCLES_PERIOD = 2500009,
	OP_COUNTER_PERIOD = 100003,
	OP_COUNTER_MIN_PERIOD = 500
};

/* Stands for whatever op_events_resolve() chooses. */
extern const struct op_event_type op_default_type;
extern const struct op_event_type op_timer_type, op_nmi_timer_type;

/* The lasting copy of a type and its strings. NULL without memory. */
const struct op_event_type *op_event_intern(const struct op_event_type *draft,
					    struct op_error *error);
/* The same for a type that cannot be used, for the reason that `error` holds on entry. */
const struct op_event_type *op_event_intern_unusable(const struct op_event_type *draft,
						     struct op_error *error);
/* A draft of one of the CPU's own events, without codes. */
struct op_event_type op_event_draft_counter(const char *name, const char *description);

/* 0 if the kernel lets this process use the event, or else the errno. A period of 0 counts. */
int op_event_try(const struct op_event_type *type, uint64_t period, bool kernel);

/* Fails with ENOENT: the name, what the machine has, and the nearest names of these kinds. */
int op_event_fail_unknown(struct op_error *error, const char *name, unsigned kinds);

/*
 * Each finder returns NULL on failure, with ENOENT if the name is not one of its own. Each lister
 * passes on those of its events that are of the wanted kinds.
 */
const struct op_event_type *op_generic_find(const char *name, struct op_error *error);
void op_generic_list(const struct op_event_visitor *visitor);

/* "pmu/terms/", a raw code, or an alias of the core PMU. */
const struct op_event_type *op_sysfs_find(const char *name, uint64_t mask, struct op_error *error);
void op_sysfs_list(const struct op_event_visitor *visitor);

/* "EVENT" or "EVENT.MASK", as libpfm4 knows them. */
const struct op_event_type *op_pfm_find(const char *name, uint64_t mask, struct op_error *error);
void op_pfm_list(const struct op_event_visitor *visitor);
/* What to tell the user if the build lacks libpfm4, or else "". */
const char *op_pfm_absence(void);

/* Adds the tracepoints that "SYSTEM:NAME" matches, as specs with only a type. */
int op_tracepoints_find(struct op_event_set *found, const char *pattern, struct op_error *error);
int op_tracepoints_list(const struct op_event_visitor *visitor, struct op_error *error);

/* "kprobe:FUNCTION", "uprobe:PATH:FUNCTION" and their "ret" forms. */
const struct op_event_type *op_probe_find(const char *name, struct op_error *error);
/* How many fields the name of a probe has that begins with this word; 0 if it is no probe. */
size_t op_probe_fields(const char *word);
void op_probes_list(const struct op_event_visitor *visitor);
