// SPDX-License-Identifier: GPL-2.0-or-later
/* Numbers as OProfile's layouts write them. */
#pragma once

#include "pp/model/tally.h"

enum {
	PP_INTERVAL_WIDTH = 15
};

#define PP_INTERVAL_HEADING "95% interval"

/* Returned by value, so that a call can stand among the arguments of printf. */
struct pp_number {
	char text[80];
};

/* Seven characters, for a value from 0 to 100. */
struct pp_number pp_format_percent(double percent);
/* With its sign, and never cut. */
struct pp_number pp_format_difference(double percent);
/* The part's share of the weight. */
struct pp_number pp_format_share(const struct pp_tally *part, const struct pp_tally *whole);
/* "[LOW,HIGH]", rounded outwards, in at most PP_INTERVAL_WIDTH characters. */
struct pp_number pp_format_interval(const struct pp_tally *part, const struct pp_tally *whole);
/* "12.5%", for messages. Only none reads as 0%, and only all as 100%. */
struct pp_number pp_format_rough(uint64_t part, uint64_t whole);
/* "10 of 80 samples (12.5%)" */
struct pp_number pp_format_portion(uint64_t part, uint64_t whole);
