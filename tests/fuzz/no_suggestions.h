// SPDX-License-Identifier: GPL-2.0-or-later
/* Replaces libop/event/suggest.c, whose search of the machine's events would take all the time. */
#pragma once

#include "libop/event/types.h"

int op_event_fail_unknown(struct op_error *error, const char *name, unsigned kinds)
{
	(void)kinds;
	return op_fail(error, ENOENT, "Cannot find event %s", name);
}
