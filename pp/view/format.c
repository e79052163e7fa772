// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct pp_number pp_format_percent(double percent)
{
	struct pp_number number = { "      0" };

	if (percent > 0.001)
		snprintf(number.text, sizeof(number.text), "%7.4f", percent);
	else if (percent > 0)
		snprintf(number.text, sizeof(number.text), "%7.1e", percent);
	number.text[7] = '\0'; /* 100.0000 loses a digit */
	return number;
}

struct pp_number pp_format_difference(double percent)
{
	struct pp_number number = { "      0" };

	if (percent != 0)
		snprintf(number.text, sizeof(number.text),
			 fabs(percent) > 0.001 ? "%+7.4f" : "%+7.1e", percent);
	return number;
}

struct pp_number pp_format_share(const struct pp_tally *part, const struct pp_tally *whole)
{
	return pp_format_percent(pp_percent(part->weight, whole->weight));
}

struct pp_number pp_format_interval(const struct pp_tally *part, const struct pp_tally *whole)
{
	struct pp_interval interval = pp_confidence(part, whole);
	struct pp_number number;

	snprintf(number.text, sizeof(number.text), "[%.2f,%.2f]", floor(interval.low * 100) / 100,
		 ceil(interval.high * 100) / 100);
	return number;
}

struct pp_number pp_format_rough(uint64_t part, uint64_t whole)
{
	double percent = pp_percent(part, whole);
	struct pp_number number;

	if (part && percent < 0.001)
		return (struct pp_number){ "under 0.001%" };
	if (part < whole && percent > 99.9)
		return (struct pp_number){ "over 99.9%" };
	snprintf(number.text, sizeof(number.text), percent < 100 ? "%.3g%%" : "%.0f%%", percent);
	return number;
}

struct pp_number pp_format_portion(uint64_t part, uint64_t whole)
{
	struct pp_number number;

	snprintf(number.text, sizeof(number.text), "%" PRIu64 " of %" PRIu64 " samples (%.16s)",
		 part, whole, pp_format_rough(part, whole).text);
	return number;
}
