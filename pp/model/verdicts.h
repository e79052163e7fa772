// SPDX-License-Identifier: GPL-2.0-or-later
/* Which changes are more than noise. doc/comparing.md gives the method. */
#pragma once

#include "pp/model/changes.h"

#define PP_DEFAULT_DRIFT 8.0
/* Below it lie interrupts and page faults, which come with whatever else the machine does. */
#define PP_DEFAULT_GATE_THRESHOLD 2.0

/* All in percent. */
struct pp_gate {
	double drift;	  /* the standard deviation of the machine's speed between the two runs */
	double allowed;	  /* growth; infinite for no gate */
	double threshold; /* the gate ignores a symbol with a smaller share on both sides */
};

/* Sets every verdict, and `fails`. -1 without memory. */
int pp_judge_changes(struct pp_comparison *comparison, const struct pp_gate *gate);
/* Whether it holds that percentage of either total. */
bool pp_change_reaches(const struct pp_change *change, const struct pp_change *total,
		       double percent);
