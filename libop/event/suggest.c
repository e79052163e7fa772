// SPDX-License-Identifier: GPL-2.0-or-later
/* What to tell a user whose event does not exist. */
#include <ctype.h>
#include <string.h>

#include "libop/event/types.h"

enum {
	MAX_COMPARED = 96,
	MIN_FRAGMENT = 4
};

struct nearest {
	const char *wanted;
	size_t distance;
	struct op_list names;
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

static void consider(void *context, const struct op_event_entry *entry)
{
	struct nearest *nearest = context;
	size_t distance = edit_distance(nearest->wanted, entry->name);

	if (strlen(nearest->wanted) >= MIN_FRAGMENT && strcasestr(entry->name, nearest->wanted))
		distance = OP_MIN(distance, 2);
	if (distance > nearest->distance)
		return;
	if (distance < nearest->distance)
		op_list_free(&nearest->names);
	nearest->distance = distance;
	op_list_add(&nearest->names, entry->name);
}

static void collect(void *names, const struct op_event_entry *entry)
{
	op_list_add(names, entry->name);
}

int op_event_fail_unknown(struct op_error *error, const char *name, unsigned kinds)
{
	struct nearest nearest = { name, OP_MIN(1 + strlen(name) / 4, 4), { 0 } };
	op_auto_list struct op_list common = { 0 };
	struct op_error ignored;
	char text[600];

	op_error_set(error, ENOENT, "Cannot find event %s", name);
	if (kinds & OP_KIND_SOFTWARE) {
		op_generic_list(&(struct op_event_visitor){ OP_KIND_SOFTWARE | OP_KIND_HARDWARE,
							    false, collect, &common });
		op_error_append(error, "\nThis machine has: %s, and others that ophelp lists.%s",
				op_list_join(&common, text, sizeof(text)), op_pfm_absence());
	} else {
		op_error_append(error, "\n`ophelp tracepoint` lists the tracepoints.");
	}
	if (op_events_visit(&(struct op_event_visitor){ kinds, true, consider, &nearest },
			    &ignored) == 0 &&
	    nearest.names.len)
		op_error_append(error, "\nNear matches: %s",
				op_list_join(&nearest.names, text, 300));
	op_list_free(&nearest.names);
	return -1;
}
