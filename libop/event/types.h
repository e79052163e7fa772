// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of events. Private to libop/event. */
#pragma once

#include "libop/event/event.h"

/* The timer comes first, then the cycle counter. A NULL name ends the table. */
extern const struct op_event_type op_event_types[];

#define OP_TIMER_TYPE (&op_event_types[0])
#define OP_CYCLES_TYPE (&op_event_types[1])

/* 0 if the kernel lets this process sample the event on itself, or else the errno. */
int op_event_probe(const struct op_event_type *type, bool kernel);
/* Ends an error message with the names of the events that can be used here. */
void op_events_suggest(struct op_error *error);
