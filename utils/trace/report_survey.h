// SPDX-License-Identifier: GPL-2.0-or-later
/* What a timeline must know of a record, and only later ones tell. It takes a walk of its own. */
#pragma once

#include "utils/trace/report.h"

struct survey_bits {
	uint8_t *at;
	size_t len, cap;
};

struct survey {
	struct survey_bits brief; /* for each entry */
	struct survey_bits blind; /* for each record */
	struct op_map tasks;
	bool lacks_switches;
};

/* Free it after a failure too. */
int survey_take(struct survey *survey, struct report *report, struct op_error *error);
void survey_free(struct survey *survey);

/* Whether a call lasts less than --min-time. */
bool survey_is_brief(const struct survey *survey, const struct op_call *call);
/* Whether it is unknown what the CPU ran after a record. The walk's first record is number 0. */
bool survey_is_blind(const struct survey *survey, const struct op_trace_record *record,
		     uint64_t number);
