// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Events and calls on CPUs and in tasks, as a page or as trace events. It knows nothing of where
 * they come from, so it serves the kernel's traces and those of programs alike.
 *
 * Give it everything in order of time, in nanoseconds. All texts are untrusted, and are copied.
 * Running out of memory or past a limit is remembered, and pp_timeline_write() reports it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "libop/base/error.h"

#define PP_TIMELINE_NO_CPU UINT32_MAX

enum pp_timeline_format {
	PP_TIMELINE_HTML,
	PP_TIMELINE_TRACE_JSON,
};

struct pp_timeline;

/* When and where something happened. The task 0 is the idle task of its CPU. */
struct pp_when {
	uint64_t time;
	uint32_t cpu;
	uint32_t task;
	const char *task_name;
};

/* NULL without memory. */
struct pp_timeline *pp_timeline_new(const char *title);
void pp_timeline_free(struct pp_timeline *timeline);

/* What a reader must know to judge the trace. */
void pp_timeline_note(struct pp_timeline *timeline, const char *text);
void pp_timeline_event(struct pp_timeline *timeline, const struct pp_when *when, const char *name,
		       const char *details);
/* From then on the CPU runs that task. The task 0 also stands for one that is not known. */
void pp_timeline_switch(struct pp_timeline *timeline, const struct pp_when *when);
/* `count` records of that CPU, or an unknown number if it is 0, were lost just before then. */
void pp_timeline_loss(struct pp_timeline *timeline, const struct pp_when *when, uint64_t count);
/* After the last loss, replaces their sum with a better one. `more` makes it a lower bound. */
void pp_timeline_total_loss(struct pp_timeline *timeline, uint64_t count, bool more);

/* A call, within the one that is open in its task. `details` may be NULL. */
void pp_timeline_enter(struct pp_timeline *timeline, const struct pp_when *when, const char *name,
		       const char *details);
/* The task's innermost open call returns. */
void pp_timeline_leave(struct pp_timeline *timeline, const struct pp_when *when,
		       const char *details);
/* The task's open calls are known to have lasted until then, which may be before the last time. */
void pp_timeline_still_open(struct pp_timeline *timeline, const struct pp_when *when);
/* The innermost has no return, and so no duration. Those open at the end are treated so too. */
void pp_timeline_abandon(struct pp_timeline *timeline, const struct pp_when *when);

/* It writes nothing before it refuses. The caller checks the stream when it closes it. */
int pp_timeline_write(struct pp_timeline *timeline, enum pp_timeline_format format, FILE *out,
		      struct op_error *error);
