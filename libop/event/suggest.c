// SPDX-License-Identifier: GPL-2.0-or-later
/* What to tell a user whose event does not exist. */
#include "libop/base/nearest.h"
#include "libop/event/types.h"

static void consider(void *nearest, const struct op_event_entry *entry)
{
	op_nearest_consider(nearest, entry->name, entry->name);
}

static void collect(void *names, const struct op_event_entry *entry)
{
	op_list_add(names, entry->name);
}

int op_event_fail_unknown(struct op_error *error, const char *name, unsigned kinds)
{
	struct op_nearest nearest = op_nearest_to(name);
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
