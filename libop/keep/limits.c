// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/limits.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"

#define MINUTE (60 * OP_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define MEBIBYTE (UINT64_C(1) << 20)

/* The largest comes first. Values are written with a unit's first letter. */
struct unit {
	const char *names;
	uint64_t size;
};

/* There is no "m", which would keep minutes for someone who meant months. */
static const struct unit times[] = { { "d day days", DAY },
				     { "h hr hrs hour hours", HOUR },
				     { "w week weeks", 7 * DAY },
				     { NULL, 0 } };
static const struct unit sizes[] = { { "T TB TiB", MEBIBYTE << 20 },
				     { "G GB GiB", MEBIBYTE << 10 },
				     { "M MB MiB", MEBIBYTE },
				     { "K KB KiB", 1024 },
				     { "B", 1 },
				     { NULL, 0 } };

static const char *after_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static uint64_t take_unit(const char **text, const struct unit *units)
{
	size_t length = 0;

	while (isalpha((unsigned char)(*text)[length]))
		length++;
	for (; units->names; units++) {
		for (const char *name = units->names; *name;) {
			size_t size = strcspn(name, " ");

			if (size == length && strncasecmp(name, *text, size) == 0) {
				*text += length;
				return units->size;
			}
			name = after_blanks(name + size);
		}
	}
	return 0;
}

/* A number and its unit, which without one is `plain`. 0 if it is malformed. */
static uint64_t take_amount(const char **text, const struct unit *units, uint64_t plain)
{
	uint64_t digits = 0, scale = 1;

	for (; isdigit((unsigned char)**text); ++*text)
		digits = op_add_saturated(op_mul_saturated(digits, 10), (uint64_t)(**text - '0'));
	/* Not three decimals, since 1.500 is a large number in much of the world. */
	if (**text == '.')
		for (++*text; isdigit((unsigned char)**text) && scale < 100; ++*text, scale *= 10)
			digits = op_add_saturated(op_mul_saturated(digits, 10),
						  (uint64_t)(**text - '0'));
	*text = after_blanks(*text);
	uint64_t unit = **text ? take_unit(text, units) : plain;
	uint64_t product = op_mul_saturated(digits, unit);

	*text = after_blanks(*text);
	return product == UINT64_MAX ? 0 : product / scale;
}

static bool is_off(const char *text)
{
	static const struct unit words[] = { { "none off unlimited", 1 }, { NULL, 0 } };

	text = after_blanks(text);
	if (*text == '0')
		text++;
	else
		take_unit(&text, words);
	return !*after_blanks(text);
}

int op_limits_parse_age(const char *label, const char *text, uint64_t *age, struct op_error *error)
{
	const char *rest = after_blanks(text);
	uint64_t total = 0, part = 1;

	while (*rest && (part = take_amount(&rest, times, 0)))
		total = op_add_saturated(total, part);
	if (!is_off(text) && (!part || !total || total % HOUR || total == UINT64_MAX))
		return op_fail(
			error, EINVAL,
			"%s needs whole hours, days or weeks, such as 36h, 7d or 2w, or none, "
			"not \"%.100s\"",
			label, text);
	*age = total;
	return 0;
}

int op_limits_parse_size(const char *label, const char *text, uint64_t *size,
			 struct op_error *error)
{
	const char *rest = after_blanks(text);
	uint64_t bytes = take_amount(&rest, sizes, 1);

	if (!is_off(text) && (*rest || bytes < MEBIBYTE))
		return op_fail(error, EINVAL,
			       "%s needs a size of at least 1M, such as 500M or 1.5G, or none, not "
			       "\"%.100s\"",
			       label, text);
	*size = bytes;
	return 0;
}

static void format(uint64_t value, const struct unit *units, struct op_buf *out)
{
	while (units[1].names && value % units->size)
		units++;
	if (value)
		op_buf_printf(out, "%" PRIu64 "%c", value / units->size, *units->names);
}

void op_limits_format_age(uint64_t age, struct op_buf *out)
{
	format(age, times, out);
}

void op_limits_format_size(uint64_t size, struct op_buf *out)
{
	format(size, sizes, out);
}
