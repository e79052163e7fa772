// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tells a waiting user what is going on, in one line on standard error. Long work declares a step:
 *
 *	op_auto_step struct op_step step;
 *
 *	op_step_begin(&step, count, "Reading %s", name);
 *
 * Steps nest, and the innermost is shown once the outermost has lasted half a second. The line is
 * erased when the outermost ends and before each message, but not before other output: write to
 * standard output only outside steps, unless it is no terminal.
 * One thread at a time may have steps.
 */
#pragma once

#include <stdatomic.h>

#include "libop/base/error.h"
#include "libop/base/util.h"

enum {
	OP_STEP_TEXT_SIZE = 200
};

struct op_step {
	bool listed;
	struct op_step *outer;
	uint64_t total;
	atomic_uint_least64_t done;
	char text[OP_STEP_TEXT_SIZE];
};

/* Until this is called, and unless standard error is a terminal, steps do nothing. */
void op_progress_enable(void);
/* From now on nothing is printed, and steps are kept for op_progress_describe(). */
void op_progress_divert(void);
/* What the line would say now. False if no step has lasted long enough. */
bool op_progress_describe(char *text, size_t size);

/* `total` is the amount of work in any unit, or 0 if that is unknown. The text may be untrusted. */
OP_PRINTF(3, 4) void op_step_begin(struct op_step *step, uint64_t total, const char *format, ...);
void op_step_end(struct op_step *step);

#define op_auto_step OP_GUARD(op_step_end)

/* Any thread may call this. */
static inline void op_step_advance(struct op_step *step, uint64_t amount)
{
	if (step->listed)
		atomic_fetch_add_explicit(&step->done, amount, memory_order_relaxed);
}

/* The first erases the line, and it stays away until the second. */
void op_progress_hold(void);
void op_progress_release(void);

/* Whether standard error is a terminal, with us in its foreground and no pager or editor on it. */
bool op_terminal_is_ours(void);
unsigned op_terminal_width(void);
