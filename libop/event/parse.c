// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "libop/base/text.h"
#include "libop/event/types.h"

#define MAX_COUNT (UINT64_C(1) << 40)

/* Stands for whatever op_events_resolve() chooses. */
static const struct op_event_type default_type = { .name = "default", .perf_type = PERF_TYPE_MAX };

static int parse_count(struct op_event_spec *spec, const char *text, struct op_error *error)
{
	const struct op_event_type *type = spec->type;
	bool timer = type == OP_TIMER_TYPE;

	if (!text)
		spec->count = timer ? 0 : type->default_period;
	else if (!op_parse_number(text, MAX_COUNT, &spec->count))
		return op_fail(error, EINVAL,
			       "Invalid count for event %s: \"%s\" is not a number up to %" PRIu64,
			       type->name, text, MAX_COUNT);
	spec->period = timer && !spec->count ? type->default_period : spec->count;
	if (spec->period < type->min_period)
		return op_fail(error, EINVAL,
			       "Count %" PRIu64 " for event %s is below the minimum %" PRIu64,
			       spec->count, type->name, type->min_period);
	return 0;
}

static int parse_one(struct op_event_spec *spec, char *text, struct op_error *error)
{
	const char *name = strsep(&text, ":"), *count = strsep(&text, ":");
	const char *mask = strsep(&text, ":") ?: "0";
	const char *kernel_text = strsep(&text, ":") ?: "1", *user_text = strsep(&text, ":") ?: "1";
	const struct op_event_type *type = op_event_types;
	uint64_t zero, kernel, user;

	if (strcmp(name, default_type.name) == 0 && !count) {
		*spec = (struct op_event_spec){ .type = &default_type,
						.kernel = true,
						.user = true };
		return 0;
	}
	while (type->name && strcasecmp(type->name, name) != 0)
		type++;
	if (!type->name) {
		op_error_set(error, ENOENT, "Cannot find event %s", name);
		op_events_suggest(error);
		return -1;
	}
	*spec = (struct op_event_spec){ .type = type };
	if (!count && type == OP_CYCLES_TYPE)
		return op_fail(error, EINVAL,
			       "Invalid count for event %s: give one, as in %s:%" PRIu64,
			       type->name, type->name, type->default_period);
	if (parse_count(spec, count, error))
		return -1;
	if (!op_parse_number(mask, 0, &zero))
		return op_fail(error, EINVAL, "Invalid unit mask %s for event %s: it has only 0",
			       mask, type->name);
	if (text || !op_parse_number(kernel_text, 1, &kernel) ||
	    !op_parse_number(user_text, 1, &user) || !(kernel || user))
		return op_fail(
			error, EINVAL,
			"Invalid event %s: the form is NAME:COUNT[:UNITMASK[:KERNEL[:USER]]], "
			"where KERNEL and USER are 0 or 1, and not both 0",
			type->name);
	spec->kernel = kernel;
	spec->user = user;
	return 0;
}

int op_events_parse(struct op_event_list *events, const char *text, struct op_error *error)
{
	op_auto_list struct op_list items = { 0 };

	if (op_list_split(&items, text) || (!items.len && op_list_add(&items, "")))
		return op_fail_memory(error);
	op_vec_each(item, &items) {
		if (events->len == OP_MAX_EVENTS)
			return op_fail(error, E2BIG, "Too many events: the limit is %d",
				       OP_MAX_EVENTS);
		if (parse_one(&events->at[events->len], *item, error))
			return -1;
		events->len++;
	}
	return 0;
}

void op_event_format(const struct op_event_spec *spec, char text[OP_EVENT_TEXT_SIZE])
{
	if (spec->type == &default_type)
		op_copy_text(text, OP_EVENT_TEXT_SIZE, default_type.name);
	else
		snprintf(text, OP_EVENT_TEXT_SIZE, "%s:%" PRIu64 ":0:%d:%d", spec->type->name,
			 spec->count, spec->kernel, spec->user);
}
