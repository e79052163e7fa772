// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/period.h"

#include <ctype.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"

#define MINUTE (60 * OP_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

enum {
	MAX_LENGTH = 100
};

/* The functions that take `text` move it past what they read, and return whether that was valid. */

static bool take(const char **text, const char *word)
{
	bool found = op_starts_with(*text, word);

	*text += found ? strlen(word) : 0;
	return found;
}

static bool take_integer(const char **text, uint64_t *value)
{
	const char *start = *text;

	for (*value = 0; isdigit((unsigned char)**text); ++*text)
		*value = op_add_saturated(op_mul_saturated(*value, 10), (uint64_t)(**text - '0'));
	return *text > start;
}

/* The digits after any decimal point, in billionths. */
static uint64_t take_fraction(const char **text)
{
	uint64_t fraction = 0, place = OP_SECOND;

	if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
		return 0;
	for (++*text; isdigit((unsigned char)**text); ++*text) {
		place /= 10;
		fraction += place * (uint64_t)(**text - '0');
	}
	return fraction;
}

/* Seconds, or a sum such as 1m30s. */
static bool take_duration(const char **text, uint64_t *total)
{
	static const struct {
		const char *name;
		uint64_t size;
	} units[] = { { "ns", 1 },	  { "us", OP_MICROSECOND }, { "ms", OP_MILLISECOND },
		      { "s", OP_SECOND }, { "m", MINUTE },	    { "h", HOUR },
		      { "d", DAY },	  { "", OP_SECOND } };
	const char *start = *text;
	size_t unit;

	*total = 0;
	do {
		uint64_t whole;
		bool first = *text == start, valid = take_integer(text, &whole);
		const char *point = *text;
		uint64_t fraction = take_fraction(text);

		if (!valid && *text == point)
			return false;
		for (unit = 0; !take(text, units[unit].name);)
			unit++;
		if (!*units[unit].name && !first)
			return false;
		uint64_t size = units[unit].size;

		*total = op_add_saturated(*total, op_mul_saturated(whole, size));
		*total = op_add_saturated(*total, size >= OP_SECOND ? size / OP_SECOND * fraction
								    : size * fraction / OP_SECOND);
	} while (**text && *units[unit].name);
	return true;
}

static bool take_time_of_day(const char **text, uint64_t *time)
{
	uint64_t hours, minutes, seconds = 0, fraction = 0;

	if (!take_integer(text, &hours) || !take(text, ":") || !take_integer(text, &minutes))
		return false;
	if (take(text, ":")) {
		if (!take_integer(text, &seconds))
			return false;
		fraction = take_fraction(text);
	}
	if (hours > 24 || minutes > 59 || seconds > 59)
		return false;
	*time = hours * HOUR + minutes * MINUTE + seconds * OP_SECOND + fraction;
	return *time <= DAY;
}

/* A time of day on a date, as a stored time. */
static uint64_t on_date(struct tm date, uint64_t time, bool utc)
{
	date.tm_hour = (int)(time / HOUR);
	date.tm_min = (int)(time % HOUR / MINUTE);
	date.tm_sec = (int)(time % MINUTE / OP_SECOND);
	date.tm_isdst = -1;
	time_t seconds = utc ? timegm(&date) : mktime(&date);

	return seconds < 0 ? 0
			   : op_add_saturated(op_mul_saturated((uint64_t)seconds, OP_SECOND),
					      time % OP_SECOND);
}

static bool take_date(const char **text, uint64_t *time)
{
	const char *start = *text;
	uint64_t year, month, day, of_day = 0;

	if (!take_integer(text, &year) || *text != start + 4 || !take(text, "-") ||
	    !take_integer(text, &month) || !take(text, "-") || !take_integer(text, &day) ||
	    year < 1970 || month > 12 || day > 31 ||
	    ((take(text, "T") || take(text, " ")) && !take_time_of_day(text, &of_day)))
		return false;
	struct tm date = { .tm_year = (int)year - 1900,
			   .tm_mon = (int)month - 1,
			   .tm_mday = (int)day };

	timegm(&date);
	*time = on_date(date, of_day, take(text, "Z"));
	return date.tm_mon + 1 == (int)month;
}

static bool parse_instant(struct pp_instant *instant, const char *text)
{
	uint64_t *time = &instant->nanoseconds;

	*instant = (struct pp_instant){ .kind = PP_INSTANT_ABSOLUTE };
	if (!*text) {
		instant->kind = PP_INSTANT_OPEN;
		return true;
	}
	if (strchr(text, '-'))
		return take_date(&text, time) && !*text;
	if (!take(&text, "@"))
		instant->kind = strchr(text, ':') ? PP_INSTANT_OF_DAY : PP_INSTANT_OFFSET;
	return (instant->kind == PP_INSTANT_OF_DAY ? take_time_of_day(&text, time)
						   : take_duration(&text, time)) &&
	       !*text;
}

/* Dates have dashes too, so each is tried in turn. */
static bool split(struct pp_period *period, char *text)
{
	for (char *dash = strchr(text, '-'); dash; dash = strchr(dash + 1, '-')) {
		*dash = '\0';
		if (parse_instant(&period->from, text) && parse_instant(&period->to, dash + 1))
			return true;
		*dash = '-';
	}
	return false;
}

int pp_period_parse(struct pp_period *period, const char *text, struct op_error *error)
{
	char copy[MAX_LENGTH + 1];

	if (!op_copy_text(copy, sizeof(copy), text) || !split(period, copy))
		return op_fail(error, EINVAL,
			       "time: takes FROM-TO, not \"%.100s\". Each is empty, an offset such "
			       "as 2.5 or 1m30s, or a clock time such as 14:05:30 or "
			       "2025-03-01T14:05",
			       text);
	if (period->from.kind == period->to.kind && period->from.kind != PP_INSTANT_OPEN &&
	    period->from.nanoseconds >= period->to.nanoseconds &&
	    (period->from.kind != PP_INSTANT_OF_DAY ||
	     period->from.nanoseconds == period->to.nanoseconds))
		return op_fail(error, EINVAL, "time:%s must end later than it begins", text);
	return 0;
}

/* That time of day on the day of `near`, or so many days from it. */
static uint64_t on_day(uint64_t near, int days, uint64_t time)
{
	time_t seconds = (time_t)(near / OP_SECOND);
	struct tm date;

	if (!localtime_r(&seconds, &date))
		return 0;
	date.tm_mday += days;
	return on_date(date, time, false);
}

static uint64_t fix(struct pp_instant instant, uint64_t start, uint64_t open)
{
	if (instant.kind == PP_INSTANT_OFFSET)
		return op_add_saturated(start, instant.nanoseconds);
	return instant.kind == PP_INSTANT_ABSOLUTE ? instant.nanoseconds : open;
}

/* For a period with one end: a time far earlier in the day than the start is one of the next. */
static bool is_after_midnight(uint64_t same_day, uint64_t start)
{
	return op_add_saturated(same_day, DAY / 2) < start;
}

/* Times of day stand for the first such period that is not over when the session begins. */
struct pp_span pp_period_span(const struct pp_period *period, uint64_t start)
{
	struct pp_span span = { fix(period->from, start, 0), fix(period->to, start, UINT64_MAX) };
	uint64_t from = period->from.nanoseconds, to = period->to.nanoseconds;

	if (period->to.kind == PP_INSTANT_OF_DAY) {
		uint64_t after = span.from ?: start;
		uint64_t same_day = on_day(after, 0, to);

		span.to = on_day(after,
				 period->from.kind == PP_INSTANT_OPEN
					 ? is_after_midnight(same_day, start)
					 : same_day <= after,
				 to);
	}
	if (period->from.kind != PP_INSTANT_OF_DAY)
		return span;
	if (period->to.kind != PP_INSTANT_OPEN) {
		span.from = on_day(span.to, -(on_day(span.to, 0, from) >= span.to), from);
		return span;
	}
	span.from = on_day(start, is_after_midnight(on_day(start, 0, from), start), from);
	return span;
}
