// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/period.h"

#include <ctype.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"

#define MINUTE (60 * OP_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
/* Times of day that would span more than this across midnight were more likely swapped. */
#define LONGEST_NIGHT (12 * HOUR)

enum {
	MAX_LENGTH = 100,
	SECONDS_A_DAY = 24 * 60 * 60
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

/* The stored times at which a clock shows some reading. They differ if it is put back past that. */
struct showings {
	uint64_t first, last;
};

/* The seconds by which the local clock is ahead of UTC. */
static time_t lead_at(time_t moment)
{
	struct tm local;

	return localtime_r(&moment, &local) ? local.tm_gmtoff : 0;
}

static uint64_t stored(time_t seconds, uint64_t fraction)
{
	return seconds < 0
		       ? 0
		       : op_add_saturated(op_mul_saturated((uint64_t)seconds, OP_SECOND), fraction);
}

/* Days count from 1970. A reading that the clock jumps over stands for the moment of the jump. */
static struct showings on_day(time_t day, uint64_t time, bool utc)
{
	time_t reading = day * SECONDS_A_DAY + (time_t)(time / OP_SECOND);
	time_t before = utc ? 0 : lead_at(reading - SECONDS_A_DAY);
	time_t after = utc ? 0 : lead_at(reading + SECONDS_A_DAY);
	time_t first = reading - before, last = reading - after;
	bool has_first = utc || lead_at(first) == before, has_last = utc || lead_at(last) == after;

	if (has_first || has_last)
		return (struct showings){ stored(has_first ? first : last, time % OP_SECOND),
					  stored(has_last ? last : first, time % OP_SECOND) };
	while (last + 1 < first) {
		time_t middle = last + (first - last) / 2;

		*(lead_at(middle) == before ? &last : &first) = middle;
	}
	return (struct showings){ stored(first, 0), stored(first, 0) };
}

static time_t reading_at(uint64_t time, bool utc)
{
	time_t seconds = (time_t)(time / OP_SECOND);

	return seconds + (utc ? 0 : lead_at(seconds));
}

static time_t day_of(uint64_t time, bool utc)
{
	return (reading_at(time, utc) + SECONDS_A_DAY) / SECONDS_A_DAY - 1;
}

static uint64_t time_of_day(uint64_t time, bool utc)
{
	return stored(reading_at(time, utc) - day_of(time, utc) * SECONDS_A_DAY, time % OP_SECOND);
}

static bool take_zone(const char **text)
{
	return take(text, "Z") || take(text, "z");
}

static bool take_date(const char **text, struct pp_instant *instant)
{
	const char *start = *text;
	uint64_t year, month, day, of_day = 0;

	if (!take_integer(text, &year) || *text != start + 4 || !take(text, "-") ||
	    !take_integer(text, &month) || !take(text, "-") || !take_integer(text, &day) ||
	    year < 1970 || month > 12 || day > 31 ||
	    ((take(text, "T") || take(text, "t") || take(text, " ")) &&
	     !take_time_of_day(text, &of_day)))
		return false;
	struct tm date = { .tm_year = (int)year - 1900,
			   .tm_mon = (int)month - 1,
			   .tm_mday = (int)day };

	instant->utc = take_zone(text);
	struct showings times = on_day(timegm(&date) / SECONDS_A_DAY, of_day, instant->utc);

	instant->earlier = times.first;
	instant->nanoseconds = times.last;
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
		return take_date(&text, instant) && !*text;
	if (!take(&text, "@"))
		instant->kind = strchr(text, ':') ? PP_INSTANT_OF_DAY : PP_INSTANT_OFFSET;
	if (instant->kind == PP_INSTANT_OF_DAY ? !take_time_of_day(&text, time)
					       : !take_duration(&text, time))
		return false;
	instant->earlier = *time;
	instant->utc = instant->kind == PP_INSTANT_OF_DAY && take_zone(&text);
	return !*text;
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

/* From one time of day to another: 0 days, 1 across midnight, or -1 if they seem swapped. */
static int days_between(uint64_t from, uint64_t to)
{
	return from < to ? 0 : from - to >= DAY - LONGEST_NIGHT && from - to < DAY ? 1 : -1;
}

static bool is_clock_time(const struct pp_instant *instant)
{
	return instant->kind == PP_INSTANT_OF_DAY || instant->kind == PP_INSTANT_ABSOLUTE;
}

static uint64_t shown(const struct pp_instant *instant, bool utc)
{
	return instant->kind == PP_INSTANT_OF_DAY ? instant->nanoseconds
						  : time_of_day(instant->nanoseconds, utc);
}

int pp_period_parse(struct pp_period *period, const char *text, struct op_error *error)
{
	struct pp_instant *from = &period->from, *to = &period->to;
	char copy[MAX_LENGTH + 1];

	tzset();
	if (!op_copy_text(copy, sizeof(copy), text) || !split(period, copy))
		return op_fail(error, EINVAL,
			       "time: takes FROM-TO, not \"%.100s\". Each is empty, an offset such "
			       "as 2.5 or 1m30s, or a clock time such as 14:05:30 or "
			       "2025-03-01T14:05",
			       text);
	if (from->kind != PP_INSTANT_OF_DAY && to->kind != PP_INSTANT_OF_DAY) {
		if (from->kind == to->kind && from->kind != PP_INSTANT_OPEN &&
		    from->earlier >= to->nanoseconds)
			return op_fail(error, EINVAL, "time:%s must end later than it begins",
				       text);
		return 0;
	}
	if (to->utc && from->kind == PP_INSTANT_ABSOLUTE && !from->utc)
		return op_fail(error, EINVAL, "time:%s mixes local time and UTC; put Z after both",
			       text);
	from->utc = to->utc = from->utc || to->utc;
	if (is_clock_time(from) && is_clock_time(to) &&
	    days_between(shown(from, from->utc), shown(to, to->utc)) < 0)
		return op_fail(error, EINVAL,
			       "time:%s must end later than it begins. To span more than 12 hours "
			       "across midnight, give both dates, as in "
			       "2025-03-01T18:00-2025-03-02T09:00",
			       text);
	return 0;
}

/* The last time up to `limit` at which the clock shows that time of day. */
static uint64_t last_showing(const struct pp_instant *instant, uint64_t limit)
{
	for (time_t day = day_of(limit, instant->utc);; day--) {
		struct showings times = on_day(day, instant->nanoseconds, instant->utc);

		if (times.first <= limit)
			return times.last <= limit ? times.last : times.first;
	}
}

/* Where a span from `from` ends at a time of day; at `from` itself if that would be absurd. */
static uint64_t end_after(const struct pp_instant *to, uint64_t from, uint64_t from_shown)
{
	int days = days_between(from_shown % DAY, to->nanoseconds);
	struct showings times = on_day(day_of(from, to->utc) + days, to->nanoseconds, to->utc);

	return days < 0 ? from : times.first > from ? times.first : times.last;
}

static uint64_t beginning_before(const struct pp_instant *from, uint64_t to)
{
	return days_between(from->nanoseconds, time_of_day(to, from->utc)) < 0
		       ? to
		       : last_showing(from, to - !!to);
}

/* The one end of an open span: the last showing in the session, or else the nearest to it. */
static uint64_t lone_end(const struct pp_instant *instant, uint64_t start, uint64_t end)
{
	uint64_t before = last_showing(instant, end);
	uint64_t after = last_showing(instant, op_add_saturated(before, DAY + DAY / 2));

	return before >= start || after <= end || start - before <= after - end ? before : after;
}

/* Of an instant that is no time of day. */
static uint64_t fix(const struct pp_instant *instant, uint64_t start, bool early, uint64_t open)
{
	if (instant->kind == PP_INSTANT_OFFSET)
		return op_add_saturated(start, instant->nanoseconds);
	if (instant->kind == PP_INSTANT_ABSOLUTE)
		return early ? instant->earlier : instant->nanoseconds;
	return open;
}

struct op_span pp_period_span(const struct pp_period *period, uint64_t start, uint64_t end)
{
	const struct pp_instant *from = &period->from, *to = &period->to;
	bool early = from->nanoseconds > end ||
		     (to->kind == PP_INSTANT_ABSOLUTE && from->nanoseconds >= to->nanoseconds);
	struct op_span span = { .from = fix(from, start, early, 0) };

	span.to = fix(to, start, to->earlier > span.from, UINT64_MAX);
	if (from->kind == PP_INSTANT_OF_DAY && to->kind == PP_INSTANT_OF_DAY) {
		span.from = last_showing(from, end);
		span.to = end_after(to, span.from, from->nanoseconds);
		if (span.to <= span.from && span.from) { /* the clock jumped over all of it */
			span.from = last_showing(from, span.from - 1);
			span.to = end_after(to, span.from, from->nanoseconds);
		}
	} else if (from->kind == PP_INSTANT_OF_DAY) {
		span.from = to->kind == PP_INSTANT_OPEN ? lone_end(from, start, end)
							: beginning_before(from, span.to);
	} else if (to->kind == PP_INSTANT_OF_DAY) {
		span.to = from->kind == PP_INSTANT_OPEN
				  ? lone_end(to, start, end)
				  : end_after(to, span.from, time_of_day(span.from, to->utc));
	}
	span.to = OP_MAX(span.from, span.to);
	return span;
}
