// SPDX-License-Identifier: GPL-2.0-or-later
/* The grammar of events, which doc/events.md describes. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "libop/event/types.h"

#define MAX_COUNT (UINT64_C(1) << 40)
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
	MAX_FIELDS = 8
};

/* One event's text, cut at its colons. */
struct item {
	char name[OP_EVENT_NAME_SIZE];
	const char *fields[MAX_FIELDS + 1]; /* those that are not yet used, and a NULL */
	const char *modes;		    /* of ":u" and ":k"; NULL without them */
	bool sampling;
};

static bool made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static const char *take_field(struct item *item)
{
	const char *field = item->fields[0];

	memmove(item->fields, item->fields + 1, MAX_FIELDS * sizeof(*item->fields));
	return field;
}

static int fail_form(const struct item *item, struct op_error *error)
{
	return op_fail(
		error, EINVAL,
		"Invalid event %s: the form is NAME%s[:UNITMASK[:KERNEL[:USER]]], "
		"where KERNEL and USER are 0 or 1, and not both 0; or :u or :k in their place",
		item->name, item->sampling ? ":COUNT" : "");
}

static int extend_name(struct item *item, const char *separator, const char *text,
		       struct op_error *error)
{
	size_t length = strlen(item->name), room = sizeof(item->name) - length;

	if ((size_t)snprintf(item->name + length, room, "%s%s", separator, text) < room)
		return 0;
	return op_fail(error, ENAMETOOLONG, "Invalid event %.80s...: the limit is %d bytes",
		       item->name, OP_EVENT_NAME_SIZE - 1);
}

static int cut(struct item *item, char *text, struct op_error *error)
{
	if (strpbrk(text, "\r\n"))
		return op_fail(error, EINVAL, "Invalid event: it cannot hold a line break");
	if (extend_name(item, "", strsep(&text, ":"), error))
		return -1;
	size_t count = 0, words = op_probe_fields(item->name);
	char *slash = strrchr(item->name, '/');

	for (; words > 1 && text; words--)
		if (extend_name(item, ":", strsep(&text, ":"), error))
			return -1;
	while (text && count < MAX_FIELDS)
		item->fields[count++] = strsep(&text, ":");
	if (slash && made_of(slash + 1, "uk")) { /* perf's "pmu/terms/u" */
		item->modes = !strchr(slash, 'k') ? "u" : !strchr(slash, 'u') ? "k" : "uk";
		slash[1] = '\0';
	} else if (count && made_of(item->fields[count - 1], "uk")) {
		item->modes = item->fields[count - 1];
		item->fields[count - 1] = NULL;
	}
	return text ? fail_form(item, error) : 0;
}

/* Some tracepoints begin with a digit, so a word is told from a number by its other letters. */
static bool is_word(const char *field)
{
	return field && *field && !made_of(field, "0123456789-") && !op_starts_with(field, "0x") &&
	       (!isdigit((unsigned char)*field) || strpbrk(field, "_*"));
}

static const char *mask_field(const struct item *item)
{
	return !item->sampling ? item->fields[0] : item->fields[0] ? item->fields[1] : NULL;
}

/* A named mask becomes part of the name, since several may share one number. */
static const struct op_event_type *find_with_mask(const struct item *item, const char *mask,
						  struct op_error *error)
{
	const struct op_event_type *type;
	struct item named = *item;
	uint64_t number = 0;
	bool numeric = !mask || op_parse_number(mask, UINT64_MAX, &number);

	type = op_generic_find(item->name, error);
	if (type ? numeric && !number : error->code != ENOENT)
		return type;
	if (!type) {
		type = op_sysfs_find(item->name, number, error);
		if (type ? numeric : error->code != ENOENT || strchr(item->name, '/'))
			return type;
	}
	const struct op_event_type *maskless = type;

	if (!numeric && extend_name(&named, ".", mask, error))
		return NULL;
	error->code = ENOENT;
	/* On Intel's CPUs, CPU_CLK_UNHALTED is also an event of their own, which has masks. */
	if (made_of(named.name, WORD ".=") && (!maskless || maskless->kind != OP_KIND_SOFTWARE)) {
		type = op_pfm_find(named.name, number, error);
		if (type || error->code != ENOENT)
			return type;
	}
	if (maskless)
		op_error_set(error, EINVAL, "Invalid unit mask %s for event %s: it has only 0",
			     mask, maskless->name);
	return NULL;
}

static int add_type(struct op_event_set *events, const struct op_event_type *type,
		    struct op_error *error)
{
	struct op_event_spec spec = { .type = type };

	if (!type)
		return -1;
	return op_vec_push(events, spec) ? op_fail_memory(error) : 0;
}

static bool is_fixed_name(const char *name)
{
	struct op_error error;

	return strchr(name, '/') || op_generic_find(name, &error) || op_sysfs_find(name, 0, &error);
}

/* "WORD:WORD" is a tracepoint, or else one of the CPU's events with a named mask. */
static int add_pair(struct op_event_set *events, struct item *item, struct op_error *error)
{
	const char *second = take_field(item);
	struct item pair = *item;

	if (extend_name(&pair, ":", second, error))
		return -1;
	if (!made_of(pair.name, WORD ":*?[]!") || !*item->name)
		return op_event_fail_unknown(error, pair.name, OP_KINDS_LISTED);
	if (op_tracepoints_find(events, pair.name, error))
		return -1;
	if (!events->at[events->len - 1].type->problem)
		return 0;
	const struct op_event_type *type = find_with_mask(item, second, error);

	if (!type)
		return error->code == ENOENT ? 0 : -1;
	events->at[events->len - 1].type = type;
	/* Without a COUNT, the mask was in its usual place. */
	if (!item->sampling && item->fields[0]) {
		memmove(item->fields + 1, item->fields, (MAX_FIELDS - 1) * sizeof(*item->fields));
		item->fields[0] = "0";
	}
	return 0;
}

/* Adds the types that the item names. Sets *masked if they have taken its mask into account. */
static int add_types(struct op_event_set *events, struct item *item, bool *masked,
		     struct op_error *error)
{
	char word[16];

	snprintf(word, sizeof(word), "%.*s", (int)OP_MIN(strcspn(item->name, ":"), 15), item->name);
	if (op_probe_fields(word))
		return add_type(events, op_probe_find(item->name, error), error);
	if (is_word(item->fields[0]) && !is_fixed_name(item->name))
		return add_pair(events, item, error);
	const struct op_event_type *type = find_with_mask(item, mask_field(item), error);

	*masked = true;
	if (!type && error->code == ENOENT && !strchr(item->name, '/'))
		return op_event_fail_unknown(error, item->name, OP_KINDS_LISTED);
	return add_type(events, type, error);
}

static int parse_count(struct op_event_spec *spec, const char *text, struct op_error *error)
{
	const struct op_event_type *type = spec->type;
	bool timer = type == &op_timer_type || type == &op_nmi_timer_type;

	if (!text && strcmp(type->name, "CPU_CLK_UNHALTED") == 0)
		return op_fail(error, EINVAL,
			       "Invalid count for event %s: give one, as in %s:%" PRIu64,
			       type->name, type->name, type->default_period);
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

/* Takes a copy of the item, since a glob gives the same fields to many events. */
static int parse_fields(struct op_event_spec *spec, struct item item, bool masked,
			struct op_error *error)
{
	uint64_t zero, kernel = 1, user = 1;

	op_copy_text(item.name, sizeof(item.name), spec->type->name);
	if (item.sampling && parse_count(spec, take_field(&item), error))
		return -1;
	const char *mask = take_field(&item);

	if (mask && !masked && !op_parse_number(mask, 0, &zero))
		return op_fail(error, EINVAL, "Invalid unit mask %s for event %s: it has only 0",
			       mask, item.name);
	if (item.modes) {
		kernel = strchr(item.modes, 'k') != NULL;
		user = strchr(item.modes, 'u') != NULL;
	} else if (!op_parse_number(take_field(&item) ?: "1", 1, &kernel) ||
		   !op_parse_number(take_field(&item) ?: "1", 1, &user)) {
		return fail_form(&item, error);
	}
	if (item.fields[0] || !(kernel || user))
		return fail_form(&item, error);
	spec->kernel = kernel;
	spec->user = user;
	return 0;
}

static int parse_one(struct op_event_set *events, char *text, bool sampling, struct op_error *error)
{
	struct item item = { .sampling = sampling };
	size_t first = events->len;
	bool masked = false;

	if (sampling && strcmp(text, op_default_type.name) == 0) {
		struct op_event_spec spec = { .type = &op_default_type,
					      .kernel = true,
					      .user = true };

		return op_vec_push(events, spec) ? op_fail_memory(error) : 0;
	}
	if (cut(&item, text, error) || add_types(events, &item, &masked, error))
		return -1;
	for (size_t i = first; i < events->len; i++)
		if (parse_fields(&events->at[i], item, masked, error))
			return -1;
	return 0;
}

int op_events_split(struct op_list *items, const char *text)
{
	while (*text) {
		size_t length = strcspn(text, ",:/");

		if (text[length] == '/')
			length += 1 + strcspn(text + length + 1, "/");
		length += strcspn(text + length, ",");
		op_auto_free char *item = strndup(text, length);

		if (!item || (length && op_list_add(items, item)))
			return -1;
		text += length + (text[length] == ',');
	}
	return 0;
}

static int parse_all(struct op_event_set *events, const char *text, bool sampling,
		     struct op_error *error)
{
	op_auto_list struct op_list items = { 0 };

	if (op_events_split(&items, text) || (!items.len && op_list_add(&items, "")))
		return op_fail_memory(error);
	op_vec_each(item, &items)
		if (parse_one(events, *item, sampling, error))
			return -1;
	return 0;
}

int op_events_parse(struct op_event_list *events, const char *text, struct op_error *error)
{
	struct op_event_set found = { 0 };
	int result = parse_all(&found, text, true, error);

	if (!result && events->len + found.len > OP_MAX_EVENTS)
		result =
			op_fail(error, E2BIG, "Too many events: the limit is %d, and these are %zu",
				OP_MAX_EVENTS, events->len + found.len);
	for (size_t i = 0; !result && i < found.len; i++)
		events->at[events->len++] = found.at[i];
	op_vec_free(&found);
	return result;
}

int op_events_parse_counted(struct op_event_set *events, const char *text, struct op_error *error)
{
	if (parse_all(events, text, false, error))
		return -1;
	op_vec_each(spec, events) {
		const struct op_event_type *type = spec->type;

		if (type->problem && type->problem_code != EOPNOTSUPP)
			return op_fail(error, type->problem_code, "%s", type->problem);
	}
	return 0;
}

void op_event_format(const struct op_event_spec *spec, char text[OP_EVENT_TEXT_SIZE])
{
	const struct op_event_type *type = spec->type;

	if (type == &op_default_type)
		op_copy_text(text, OP_EVENT_TEXT_SIZE, type->name);
	else
		snprintf(text, OP_EVENT_TEXT_SIZE, "%s:%" PRIu64 ":%#" PRIx64 ":%d:%d", type->name,
			 spec->count, type->typed_mask, spec->kernel, spec->user);
}
