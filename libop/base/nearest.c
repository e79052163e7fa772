// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/nearest.h"

#include <ctype.h>
#include <string.h>

enum {
	MAX_COMPARED = 96,
	MIN_FRAGMENT = 4
};

/* The insertions, deletions and changes between two names, whatever their case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t row[MAX_COMPARED + 1], length = strnlen(b, MAX_COMPARED);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t changed = diagonal + (tolower((unsigned char)*a) !=
						     tolower((unsigned char)b[j - 1]));

			diagonal = row[j];
			row[j] = OP_MIN(changed, OP_MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

struct op_nearest op_nearest_to(const char *wanted)
{
	return (struct op_nearest){ wanted, OP_MIN(1 + strlen(wanted) / 4, 4), { 0 } };
}

void op_nearest_consider(struct op_nearest *nearest, const char *name, const char *compared)
{
	size_t distance = edit_distance(nearest->wanted, compared);

	if (strlen(nearest->wanted) >= MIN_FRAGMENT && strcasestr(compared, nearest->wanted))
		distance = OP_MIN(distance, 2);
	if (distance > nearest->distance)
		return;
	if (distance < nearest->distance)
		op_list_free(&nearest->names);
	nearest->distance = distance;
	op_list_add(&nearest->names, name);
}
