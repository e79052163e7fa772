// SPDX-License-Identifier: GPL-2.0-or-later
/* A source that needs neither perf_event nor privilege. doc/anywhere.md describes it. */
#pragma once

#include "daemon/source/source.h"

/* Each gives the outcome of a trial; see libop/base/trial.h. Yama tells children from others. */
int op_process_try_tracing(bool other_than_child);
int op_process_try_reading(void);
int op_process_check_proc(struct op_error *error);

/* In place of op_events_resolve(). It also fails if this machine forbids what the source needs. */
int op_process_resolve(struct op_event_list *events, uint64_t hz, enum op_unwind unwind,
		       struct op_error *error);
op_source_open_fn op_process_source_open;
