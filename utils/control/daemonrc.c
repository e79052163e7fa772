// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/daemonrc.h"

#include <string.h>
#include <strings.h>

#include "utils/control/assignments.h"

#define EVENT_KEY "CHOSEN_EVENTS_"

static const struct key {
	const char *name;
	enum op_setting setting;
} keys[] = {
	{ "SEPARATE_LIB", OP_SET_SEPARATE_LIB },
	{ "SEPARATE_KERNEL", OP_SET_SEPARATE_KERNEL },
	{ "SEPARATE_THREAD", OP_SET_SEPARATE_THREAD },
	{ "SEPARATE_CPU", OP_SET_SEPARATE_CPU },
	{ "VMLINUX", OP_SET_VMLINUX },
	{ "KERNEL_RANGE", OP_SET_KERNEL_RANGE },
	{ "IMAGE_FILTER", OP_SET_IMAGE },
	{ "CGROUP", OP_SET_CGROUP },
	{ "CALLGRAPH", OP_SET_CALLGRAPH },
	{ "UNWIND", OP_SET_UNWIND },
	{ "UNWIND_MEMORY", OP_SET_UNWIND_MEMORY },
	{ "BUF_SIZE", OP_SET_BUFFER_SIZE },
	{ "BUF_WATERSHED", OP_SET_WATERSHED },
	{ "CPU_BUF_SIZE", OP_SET_CPU_BUFFER_SIZE },
	{ "GROUP", OP_SET_GROUP },
	{ "TIMESTAMPS", OP_SET_TIMESTAMPS },
	{ "BACKEND", OP_SET_BACKEND },
	{ "KEEP_BINARIES", OP_SET_KEEP_BINARIES },
	{ "KEEP", OP_SET_KEEP },
	{ "MAX_SIZE", OP_SET_MAX_SIZE },
};

/* OProfile writes these, which mean nothing here. */
static const char *const idle_keys[] = { "XENIMAGE", "XEN_RANGE", "ACTIVE_DOMAINS", "NOTE_SIZE",
					 "S390_HW_SAMPLER_BUFSIZE" };

/* Each key has a slot. These are in the order of a new file. */
enum {
	SESSION_DIR,
	FIRST_EVENT,
	EVENT_COUNT = FIRST_EVENT + OP_MAX_EVENTS,
	FIRST_SETTING,
	SLOTS = FIRST_SETTING + OP_COUNT(keys),
	IDLE = SLOTS,
	UNKNOWN,
};

struct parser {
	struct op_daemonrc *rc;
	const char *path;
	bool warns;
	unsigned line;
	struct op_buf text;

	struct op_assignment last[SLOTS]; /* of line 0 if there is none */
	/* Events are taken last, because NR_CHOSEN may follow them. */
	struct op_buf events[OP_MAX_EVENTS];
	uint64_t event_count;
	bool counted;
};

static void parser_free(struct parser *parser)
{
	op_buf_free(&parser->text);
	for (size_t i = 0; i < OP_MAX_EVENTS; i++)
		op_buf_free(&parser->events[i]);
}

static bool is_event(size_t slot)
{
	return slot >= FIRST_EVENT && slot < EVENT_COUNT;
}

static size_t slot_of(const char *key)
{
	uint64_t index;

	if (strcasecmp(key, "SESSION_DIR") == 0)
		return SESSION_DIR;
	if (strcasecmp(key, "NR_CHOSEN") == 0)
		return EVENT_COUNT;
	if (strncasecmp(key, EVENT_KEY, strlen(EVENT_KEY)) == 0 &&
	    op_parse_number(key + strlen(EVENT_KEY), OP_MAX_EVENTS - 1, &index))
		return FIRST_EVENT + index;
	for (size_t i = 0; i < OP_COUNT(keys); i++)
		if (strcasecmp(key, keys[i].name) == 0)
			return FIRST_SETTING + i;
	for (size_t i = 0; i < OP_COUNT(idle_keys); i++)
		if (strcasecmp(key, idle_keys[i]) == 0)
			return IDLE;
	return UNKNOWN;
}

static bool is_key(const char *key)
{
	return slot_of(key) != UNKNOWN;
}

static bool is_list(const char *key)
{
	return is_event(slot_of(key)) || strcasecmp(key, "IMAGE_FILTER") == 0 ||
	       strcasecmp(key, "KERNEL_RANGE") == 0;
}

/* Warns of a line that may not do what its writer meant. */
static void doubt(const struct parser *parser, unsigned line, const struct op_error *why)
{
	if (parser->warns)
		op_warn("warning: %s, line %u: %s.", parser->path, line, why->message);
}

static void doubt_key(const struct parser *parser, const char *key)
{
	struct op_error why;

	op_error_set(&why, EINVAL,
		     "%s is ignored, as there is no such setting; there are SESSION_DIR, "
		     "NR_CHOSEN, " EVENT_KEY "0 to %d",
		     key, OP_MAX_EVENTS - 1);
	for (size_t i = 0; i < OP_COUNT(keys); i++)
		op_error_append(&why, ", %s", keys[i].name);
	doubt(parser, parser->line, &why);
}

static void doubt_value(const struct parser *parser, size_t slot, const struct op_assignment *found)
{
	struct op_error why;

	if (found->expands)
		op_error_set(
			&why, EINVAL,
			"%s is taken literally, as nothing is expanded or run; write the value "
			"out, or put it in single quotes",
			found->key);
	else if (is_event(slot) && parser->events[slot - FIRST_EVENT].len)
		op_error_set(&why, EINVAL,
			     "%s replaces the event of line %u; to have both, give each its own "
			     "number",
			     found->key, parser->last[slot].line);
	else if (strcasecmp(found->key, "IMAGE_FILTER") == 0 && strcmp(found->value, "none") == 0)
		op_error_set(&why, EINVAL,
			     "only a binary named none is recorded; leave %s empty to record all",
			     found->key);
	else
		return;
	doubt(parser, found->line, &why);
}

/* Turns the usual words for on and off into the stored form. */
static const char *as_switch(const char *value)
{
	static const char *const words[][2] = { { "no", "yes" },
						{ "false", "true" },
						{ "off", "on" } };

	for (size_t i = 0; i < OP_COUNT(words); i++)
		for (int on = 0; on < 2; on++)
			if (strcasecmp(value, words[i][on]) == 0)
				return on ? "1" : "0";
	return value;
}

static int set(struct op_settings *settings, const struct key *key, const char *value,
	       struct op_error *error)
{
	static const struct op_settings defaults;
	op_auto_buf struct op_buf fallback = { 0 };

	if (op_starts_with(key->name, "SEPARATE_") || key->setting == OP_SET_TIMESTAMPS)
		value = as_switch(value);
	op_settings_get(&defaults, key->setting, &fallback);
	return op_settings_set(settings, key->setting, key->name,
			       *value ? value : op_buf_text(&fallback), error);
}

static int assign(struct parser *parser, size_t slot, const char *value, struct op_error *error)
{
	struct op_daemonrc *rc = parser->rc;

	if (slot >= FIRST_SETTING)
		return set(&rc->settings, &keys[slot - FIRST_SETTING], value, error);
	if (slot == EVENT_COUNT) {
		parser->counted = *value;
		return *value ? op_cli_number("NR_CHOSEN", value, 0, OP_MAX_EVENTS,
					      &parser->event_count, error)
			      : 0;
	}
	if (is_event(slot)) {
		struct op_buf *event = &parser->events[slot - FIRST_EVENT];

		event->len = 0;
		op_buf_put(event, value, strlen(value));
		return event->failed ? op_fail_memory(error) : 0;
	}
	if ((*value && *value != '/') ||
	    !op_copy_text(rc->session_dir, sizeof(rc->session_dir), value))
		return op_fail(error, EINVAL, "SESSION_DIR needs an absolute path, not \"%.200s\"",
			       value);
	return 0;
}

/* As in OProfile, NR_CHOSEN decides which events count. */
static int take_events(struct parser *parser, struct op_error *error)
{
	size_t count = parser->counted ? parser->event_count : OP_MAX_EVENTS;
	struct op_error why;

	for (size_t i = 0; i < OP_MAX_EVENTS; i++) {
		struct op_buf *event = &parser->events[i];

		parser->line = parser->last[FIRST_EVENT + i].line;
		if (event->len && i < count) {
			if (op_events_parse(&parser->rc->settings.events, op_buf_text(event),
					    error))
				return -1;
		} else if (event->len) {
			op_error_set(&why, EINVAL,
				     EVENT_KEY
				     "%zu is ignored, as NR_CHOSEN is %zu; delete NR_CHOSEN "
				     "to use every event",
				     i, count);
			doubt(parser, parser->line, &why);
		} else if (parser->counted && i < count) {
			op_error_set(&why, EINVAL,
				     "NR_CHOSEN is %zu, but " EVENT_KEY
				     "%zu is missing; add it, or "
				     "delete NR_CHOSEN",
				     count, i);
			doubt(parser, parser->last[EVENT_COUNT].line, &why);
		}
	}
	return 0;
}

static int take_assignments(struct parser *parser, struct op_error *error)
{
	OP_GUARD(op_assignments_free)
	struct op_assignments in = { op_buf_text(&parser->text), is_key, .is_list = is_list };
	struct op_assignment found;
	int result;

	while ((result = op_assignments_next(&in, &found, error)) > 0) {
		size_t slot = slot_of(found.key);

		parser->line = found.line;
		if (slot == UNKNOWN)
			doubt_key(parser, found.key);
		if (slot >= SLOTS)
			continue;
		doubt_value(parser, slot, &found);
		parser->last[slot] = found;
		if (assign(parser, slot, found.value, error))
			return -1;
	}
	parser->line = in.line;
	return result;
}

static int parse(struct parser *parser, const struct op_daemonrc_file *file, struct op_error *error)
{
	struct op_error cause;

	memset(parser->rc, 0, sizeof(*parser->rc));
	parser->path = file->path;
	if (op_assignments_decode(&parser->text, file->bytes, file->size, &parser->line, &cause) ||
	    take_assignments(parser, &cause) || take_events(parser, &cause))
		return op_fail(error, EINVAL,
			       "%s, line %u: %.1000s\nCorrect that line, or delete the file to "
			       "restore the defaults.",
			       file->path, parser->line, cause.message);
	return 0;
}

int op_daemonrc_parse(struct op_daemonrc *rc, const struct op_daemonrc_file *file, bool warns,
		      struct op_error *error)
{
	OP_GUARD(parser_free) struct parser parser = { .rc = rc, .warns = warns };

	return parse(&parser, file, error);
}

static void put_value(struct op_buf *out, const struct op_daemonrc *rc, size_t slot)
{
	const struct op_event_list *events = &rc->settings.events;
	op_auto_buf struct op_buf value = { 0 };
	char event[OP_EVENT_TEXT_SIZE];

	if (slot == SESSION_DIR) {
		op_buf_printf(&value, "%s", rc->session_dir);
	} else if (slot == EVENT_COUNT) {
		op_buf_printf(&value, "%zu", events->len);
	} else if (slot >= FIRST_SETTING) {
		op_settings_get(&rc->settings, keys[slot - FIRST_SETTING].setting, &value);
	} else if (slot - FIRST_EVENT < events->len) {
		op_event_format(&events->at[slot - FIRST_EVENT], event);
		op_buf_printf(&value, "%s", event);
	}
	op_assignment_quote(out, op_buf_text(&value));
	out->failed |= value.failed;
}

static void put_line(struct op_buf *out, const struct op_daemonrc *rc, size_t slot,
		     const char *line_break)
{
	if (is_event(slot))
		op_buf_printf(out, EVENT_KEY "%zu=", slot - FIRST_EVENT);
	else
		op_buf_printf(out, "%s=",
			      slot == SESSION_DIR   ? "SESSION_DIR"
			      : slot == EVENT_COUNT ? "NR_CHOSEN"
						    : keys[slot - FIRST_SETTING].name);
	put_value(out, rc, slot);
	op_buf_printf(out, "%s", line_break);
}

/* False for an event that is not there, and for a directory that is not remembered. */
static bool needs_line(const struct op_daemonrc *rc, size_t slot)
{
	if (is_event(slot))
		return slot - FIRST_EVENT < rc->settings.events.len;
	return slot != SESSION_DIR || *rc->session_dir;
}

void op_daemonrc_format(const struct op_daemonrc *rc, struct op_buf *out)
{
	for (size_t slot = 0; slot < SLOTS; slot++)
		if (needs_line(rc, slot))
			put_line(out, rc, slot, "\n");
}

/* Sets a flag for each slot whose line must change. Events change together. */
static void find_changes(const struct parser *old, const struct op_daemonrc *rc,
			 bool changed[SLOTS])
{
	bool events = false;

	for (size_t slot = 0; slot < SLOTS; slot++) {
		op_auto_buf struct op_buf before = { 0 };
		op_auto_buf struct op_buf after = { 0 };

		put_value(&before, old->rc, slot);
		put_value(&after, rc, slot);
		changed[slot] = strcmp(op_buf_text(&before), op_buf_text(&after)) != 0 ||
				before.failed || after.failed;
		events |= is_event(slot) && changed[slot];
	}
	for (size_t i = 0; i < OP_MAX_EVENTS; i++)
		changed[FIRST_EVENT + i] = events && (i < rc->settings.events.len ||
						      !old->counted || i < old->event_count);
	changed[EVENT_COUNT] = events;
}

/* The changed slot whose last assignment comes first from `at` on, or SLOTS. */
static size_t next_change(const struct parser *old, const bool changed[SLOTS], size_t at)
{
	size_t next = SLOTS;

	for (size_t slot = 0; slot < SLOTS; slot++)
		if (changed[slot] && old->last[slot].start > at &&
		    (next == SLOTS || old->last[slot].start < old->last[next].start))
			next = slot;
	return next;
}

/* Ends the last line, and then a backslash's continuation of it. */
static void end_last_line(struct op_buf *out, const char *line_break)
{
	const char *text = op_buf_text(out);

	if (*text && !op_ends_with(text, "\n") && !op_ends_with(text, "\r"))
		op_buf_printf(out, "%s%s", op_ends_with(text, "\\") ? " " : "", line_break);
	else if (op_ends_with(text, "\\\n") || op_ends_with(text, "\\\r\n") ||
		 op_ends_with(text, "\\\r"))
		op_buf_printf(out, "%s", op_ends_with(text, "\r") ? "\r" : line_break);
}

static void edit(struct parser *old, const struct op_daemonrc *rc, struct op_buf *out)
{
	const char *text = op_buf_text(&old->text);
	const char *line_break = strstr(text, "\r\n") ? "\r\n" : "\n";
	bool changed[SLOTS];
	size_t at = 0;

	find_changes(old, rc, changed);
	for (size_t slot; (slot = next_change(old, changed, at)) < SLOTS;
	     at = old->last[slot].end) {
		op_buf_put(out, text + at, old->last[slot].start - at);
		put_value(out, rc, slot);
	}
	op_buf_printf(out, "%s", text + at);
	for (size_t slot = 0; slot < SLOTS; slot++) {
		if (!changed[slot] || old->last[slot].line || !needs_line(rc, slot))
			continue;
		end_last_line(out, line_break);
		put_line(out, rc, slot, line_break);
	}
}

int op_daemonrc_update(const struct op_daemonrc *rc, const struct op_daemonrc_file *file,
		       struct op_buf *out, struct op_error *error)
{
	struct op_daemonrc before;
	OP_GUARD(parser_free) struct parser old = { .rc = &before };
	op_auto_buf struct op_buf unedited = { 0 };

	if (parse(&old, file, error))
		return -1;
	op_daemonrc_format(&before, &unedited);
	if (!file->size || strcmp(op_buf_text(&old.text), op_buf_text(&unedited)) == 0)
		op_daemonrc_format(rc, out);
	else
		edit(&old, rc, out);
	if (out->failed)
		return op_fail_memory(error);
	if (out->len > OP_DAEMONRC_LIMIT)
		return op_fail(error, EFBIG, "%s would grow past %d KiB. Shorten it.", file->path,
			       OP_DAEMONRC_LIMIT / 1024);
	return 0;
}
