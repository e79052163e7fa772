// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/daemonrc.h"

#include <string.h>
#include <strings.h>

#define EVENT_KEY "CHOSEN_EVENTS_"
#define BLANKS " \t"
#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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
};

/* OProfile writes these, which mean nothing here. */
static const char *const idle_keys[] = { "XENIMAGE", "XEN_RANGE", "ACTIVE_DOMAINS", "NOTE_SIZE",
					 "S390_HW_SAMPLER_BUFSIZE" };

struct parser {
	struct op_daemonrc *rc;
	unsigned line;
	/* Events are taken last, because NR_CHOSEN may follow them. */
	struct {
		const char *text;
		unsigned line;
	} events[OP_MAX_EVENTS];
	uint64_t event_count;
	unsigned count_line; /* 0 without NR_CHOSEN */
};

/* Removes quotes, a comment and outer blanks in place. Blanks within need no quotes. */
static int unquote(char *value, struct op_error *error)
{
	char *out = value, *end = value;
	const char *in = value + strspn(value, BLANKS);
	bool after_blank = in != value;
	char quote = 0;

	for (; *in && (quote || !after_blank || *in != '#'); in++) {
		const char *escapable = !quote ? "'\"# " : quote == '"' ? "\"\\" : "";

		after_blank = !quote && strchr(BLANKS, *in);
		if (*in == '\\' && in[1] && strchr(escapable, in[1]))
			*out++ = *++in;
		else if (quote ? *in == quote : *in == '"' || *in == '\'')
			quote = (char)(quote ? 0 : *in);
		else
			*out++ = *in;
		if (!after_blank)
			end = out;
	}
	*end = '\0';
	return quote ? op_fail(error, EINVAL, "the quote %c is not closed", quote) : 0;
}

static int fail_unknown(const char *name, struct op_error *error)
{
	op_error_set(error, EINVAL,
		     "there is no setting %.64s; there are SESSION_DIR, NR_CHOSEN, " EVENT_KEY
		     "0 to %d",
		     name, OP_MAX_EVENTS - 1);
	for (size_t i = 0; i < OP_COUNT(keys); i++)
		op_error_append(error, ", %s", keys[i].name);
	return -1;
}

static int assign(struct parser *parser, const char *name, const char *value,
		  struct op_error *error)
{
	struct op_daemonrc *rc = parser->rc;
	uint64_t index;

	for (size_t i = 0; i < OP_COUNT(keys); i++) {
		op_auto_buf struct op_buf fallback = { 0 };
		static const struct op_settings defaults;

		if (strcasecmp(name, keys[i].name) != 0)
			continue;
		op_settings_get(&defaults, keys[i].setting, &fallback);
		return op_settings_set(&rc->settings, keys[i].setting, keys[i].name,
				       *value ? value : op_buf_text(&fallback), error);
	}
	if (strcasecmp(name, "SESSION_DIR") == 0) {
		if ((*value && *value != '/') ||
		    !op_copy_text(rc->session_dir, sizeof(rc->session_dir), value))
			return op_fail(error, EINVAL,
				       "SESSION_DIR needs an absolute path, not \"%.200s\"", value);
		return 0;
	}
	if (strcasecmp(name, "NR_CHOSEN") == 0) {
		parser->count_line = *value ? parser->line : 0;
		return *value ? op_cli_number("NR_CHOSEN", value, 0, OP_MAX_EVENTS,
					      &parser->event_count, error)
			      : 0;
	}
	if (strncasecmp(name, EVENT_KEY, strlen(EVENT_KEY)) == 0 &&
	    op_parse_number(name + strlen(EVENT_KEY), OP_MAX_EVENTS - 1, &index)) {
		parser->events[index].text = *value ? value : NULL;
		parser->events[index].line = parser->line;
		return 0;
	}
	for (size_t i = 0; i < OP_COUNT(idle_keys); i++)
		if (strcasecmp(name, idle_keys[i]) == 0)
			return 0;
	return fail_unknown(name, error);
}

static int parse_line(struct parser *parser, char *line, struct op_error *error)
{
	line += strspn(line, BLANKS);
	if (!*line || *line == '#')
		return 0;
	if (op_starts_with(line, "export ") || op_starts_with(line, "export\t")) {
		line += strlen("export");
		line += strspn(line, BLANKS);
	}
	size_t length = strspn(line, ALPHANUMERICS "_");
	char *equals = line + length + strspn(line + length, BLANKS);

	if (!length || *equals != '=')
		return op_fail(error, EINVAL, "expected KEY=value, not \"%.200s\"", line);
	line[length] = '\0';
	return unquote(equals + 1, error) ? -1 : assign(parser, line, equals + 1, error);
}

static int take_events(struct parser *parser, struct op_error *error)
{
	size_t count = parser->count_line ? parser->event_count : OP_MAX_EVENTS;

	for (size_t i = 0; i < count; i++) {
		if (parser->events[i].text) {
			parser->line = parser->events[i].line;
			if (op_events_parse(&parser->rc->settings.events, parser->events[i].text,
					    error))
				return -1;
		} else if (parser->count_line) {
			parser->line = parser->count_line;
			return op_fail(error, EINVAL,
				       "NR_CHOSEN is %zu, but " EVENT_KEY "%zu is missing", count,
				       i);
		}
	}
	return 0;
}

static int parse_lines(struct parser *parser, char *text, const char *end, struct op_error *error)
{
	if (op_starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	while (text < end) {
		char *stop = text + strcspn(text, "\r\n");
		char *next = stop + (op_starts_with(stop, "\r\n") ? 2 : 1);

		parser->line++;
		if (!*stop && stop < end)
			return op_fail(error, EINVAL,
				       "it holds a NUL byte; the file must be UTF-8, not UTF-16");
		*stop = '\0';
		if (parse_line(parser, text, error))
			return -1;
		text = next;
	}
	return take_events(parser, error);
}

int op_daemonrc_parse(struct op_daemonrc *rc, const char *path, const char *text, size_t size,
		      struct op_error *error)
{
	struct parser parser = { .rc = rc };
	op_auto_free char *copy = calloc(size + 1, 1);
	struct op_error cause;

	if (!copy)
		return op_fail_memory(error);
	memset(rc, 0, sizeof(*rc));
	memcpy(copy, text, size);
	if (parse_lines(&parser, copy, copy + size, &cause))
		return op_fail(error, EINVAL,
			       "%s, line %u: %.1000s\nCorrect that line, or delete the file to "
			       "restore the defaults.",
			       path, parser.line, cause.message);
	return 0;
}

static void put_line(struct op_buf *out, const char *name, const char *value)
{
	if (!value[strspn(value, ALPHANUMERICS "-_:,./")]) {
		op_buf_printf(out, "%s=%s\n", name, value);
		return;
	}
	op_buf_printf(out, "%s='", name);
	for (; *value; value++) {
		if (*value == '\'')
			op_buf_printf(out, "'\\''");
		else
			op_buf_put(out, value, 1);
	}
	op_buf_printf(out, "'\n");
}

void op_daemonrc_format(const struct op_daemonrc *rc, struct op_buf *out)
{
	const struct op_event_list *events = &rc->settings.events;

	if (*rc->session_dir)
		put_line(out, "SESSION_DIR", rc->session_dir);
	for (size_t i = 0; i < events->len; i++) {
		char name[48], event[OP_EVENT_TEXT_SIZE];

		snprintf(name, sizeof(name), EVENT_KEY "%zu", i);
		op_event_format(&events->at[i], event);
		put_line(out, name, event);
	}
	op_buf_printf(out, "NR_CHOSEN=%zu\n", events->len);
	for (size_t i = 0; i < OP_COUNT(keys); i++) {
		op_auto_buf struct op_buf value = { 0 };

		op_settings_get(&rc->settings, keys[i].setting, &value);
		put_line(out, keys[i].name, op_buf_text(&value));
		out->failed |= value.failed;
	}
}
