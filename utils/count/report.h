// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints counts as a table, as comma-separated values or as JSON. */
#pragma once

#include "utils/count/counters.h"

struct count_report {
	const struct count_options *options;
	const struct counters *counters;
	const char *target;
	uint64_t duration; /* in nanoseconds */
	bool is_first;
};

void count_report_print(const struct count_report *report, FILE *out);
