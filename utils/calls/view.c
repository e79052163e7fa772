// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/view.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/values/values.h"

enum {
	KEY_TID = 256,
	KEY_NO_LIBCALL,
	KEY_NO_EVENT,
	KEY_NO_ARGS,
	KEY_DEMANGLE,
	KEY_COLOR,
	KEY_NO_PAGER,
};

const struct poptOption view_basic_options[] = {
	{ "data", 'd', POPT_ARG_STRING, NULL, 'd', "the trace to read (" OP_CALLS_DEFAULT_DIR ")",
	  "DIR" },
	{ "no-pager", 0, POPT_ARG_NONE, NULL, KEY_NO_PAGER, "accepted; there is no pager", NULL },
	{ "color", 0, POPT_ARG_STRING, NULL, KEY_COLOR, "accepted; there are no colours", "no" },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
	POPT_TABLEEND,
};

const struct poptOption view_options[] = {
	{ "tid", 0, POPT_ARG_STRING, NULL, KEY_TID, "only these tasks", "TID,..." },
	{ "no-libcall", 0, POPT_ARG_NONE, NULL, KEY_NO_LIBCALL, "no library calls", NULL },
	{ "no-event", 0, POPT_ARG_NONE, NULL, KEY_NO_EVENT, "no scheduling events", NULL },
	{ "no-args", 0, POPT_ARG_NONE, NULL, KEY_NO_ARGS, "no arguments or results", NULL },
	{ "demangle", 0, POPT_ARG_STRING, NULL, KEY_DEMANGLE, "simple (the default), full or no",
	  "STYLE" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)op_call_filter_options, 0, NULL, NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)view_basic_options, 0, NULL, NULL },
	POPT_TABLEEND,
};

static int add_tids(struct view *view, const char *text, struct op_error *error)
{
	op_auto_list struct op_list items = { 0 };
	uint64_t tid;

	if (op_list_split(&items, text))
		return op_fail_memory(error);
	if (!items.len)
		return op_fail(error, EINVAL, "--tid needs a list such as 4242,4243");
	op_vec_each(item, &items) {
		if (op_cli_number("--tid", *item, 0, UINT32_MAX, &tid, error))
			return -1;
		if (!op_map_put(&view->tids, tid))
			return op_fail_memory(error);
	}
	return 0;
}

static int parse_style(const char *text, enum op_name_style *style, struct op_error *error)
{
	static const char *const names[] = { "simple", "full", "no" };

	for (*style = OP_NAMES_SIMPLE; *style < OP_COUNT(names); ++*style)
		if (!strcmp(text, names[*style]))
			return 0;
	return op_fail(error, EINVAL, "--demangle takes simple, full or no, not \"%s\"", text);
}

int view_handle(struct view *view, int key, const char *value, struct op_error *error)
{
	if (op_call_filter_has_key(key))
		return op_call_filter_handle(&view->filter, key, value, error);
	switch (key) {
	case 'd':
		free(view->directory);
		view->directory = strdup(value);
		return view->directory ? 0 : op_fail_memory(error);
	case KEY_TID:
		return add_tids(view, value, error);
	case KEY_DEMANGLE:
		return parse_style(value, &view->functions.style, error);
	case KEY_COLOR:
		if (strcmp(value, "no") != 0 && strcmp(value, "off") != 0 &&
		    strcmp(value, "auto") != 0)
			return op_fail(
				error, EINVAL,
				"opcalls prints no colours, so --color takes only no or auto");
		return 0;
	default:
		view->walk.no_library_calls |= key == KEY_NO_LIBCALL;
		view->walk.no_scheduling |= key == KEY_NO_EVENT;
		view->no_values |= key == KEY_NO_ARGS;
		view->help |= key == 'h';
		return 0;
	}
}

static int check_tids(struct view *view, struct op_error *error)
{
	op_vec_each(stream, &view->reader.streams) {
		struct op_map_slot *slot = op_map_find(&view->tids, stream->tid);

		if (slot)
			slot->number = true;
	}
	op_map_each(slot, &view->tids)
		if (!slot->number)
			return op_fail(error, EINVAL,
				       "the trace has no task %" PRIu64
				       ". \"opcalls info\" lists its tasks.",
				       slot->key);
	return 0;
}

int view_open(struct view *view, const struct op_command_line *command, int argc, char **argv,
	      void *context, size_t max_operands, struct op_error *error)
{
	if (op_cli_parse(command, argc, argv, context, &view->operands, error))
		return -1;
	if (view->help) {
		op_cli_help(command, stdout, true);
		return 0;
	}
	if (view->operands.len > max_operands)
		return op_fail(error, EINVAL,
			       "%s has no use for \"%s\". -d DIR names the trace, and -F FUNC a "
			       "function.",
			       command->name, view->operands.at[max_operands]);
	if (op_calls_open(&view->reader, view->directory ?: OP_CALLS_DEFAULT_DIR, error))
		return -1;
	return check_tids(view, error);
}

int view_walk(struct view *view, op_call_event_fn *visit, void *context, struct op_error *error)
{
	view->functions.filter = &view->filter;
	view->walk.reader = &view->reader;
	view->walk.functions = &view->functions;
	view->walk.tids = &view->tids;
	view->walk.visit = visit;
	view->walk.context = context;
	return op_walk_calls(&view->walk, error);
}

void view_free(struct view *view)
{
	op_calls_close(&view->reader);
	op_call_filter_free(&view->filter);
	op_called_free(&view->functions);
	op_map_free(&view->tids);
	op_list_free(&view->operands);
	op_buf_free(&view->scratch);
	free(view->directory);
}

static struct op_cursor find_shape(void *context, uint64_t id)
{
	const struct op_calls_reader *reader = &((struct view *)context)->reader;
	const struct op_map_slot *slot = op_map_find(&reader->shape_ids, id);

	if (!slot)
		return (struct op_cursor){ 0 };
	const struct op_pool_entry *shape = op_pool_get(&reader->texts, (uint32_t)slot->number);

	return op_cursor_over(shape->bytes, shape->size);
}

static const char *find_symbol(void *context, uint64_t id)
{
	struct view *view = context;
	struct op_calls_symbol *symbol = op_calls_symbol_of(&view->reader, id);

	return symbol == view->reader.symbols.at ? NULL : op_called_name(&view->functions, symbol);
}

void view_put_values(struct view *view, const struct op_call_event *event, struct op_buf *out)
{
	struct op_value_context context = { find_shape, find_symbol, view };

	if (view->no_values || !event->values.at)
		return;
	view->scratch.len = 0;
	op_values_print(&context, event->symbol->shape, event->kind == OP_CALL_LEAVE, event->values,
			&view->scratch);
	op_put_printable(out, (const char *)view->scratch.data, view->scratch.len);
	out->failed |= view->scratch.failed;
}

char *view_write_time(char *to, uint64_t ns)
{
	const uint64_t minute = 60 * OP_SECOND, hour = 60 * minute;
	uint64_t whole, part;
	const char *unit;

	/* As in uftrace, what follows the point of minutes is seconds, and that of hours minutes.
	 */
	if (ns < OP_MILLISECOND)
		whole = ns / 1000, part = ns % 1000, unit = " us";
	else if (ns < OP_SECOND)
		whole = ns / OP_MILLISECOND, part = ns / 1000 % 1000, unit = " ms";
	else if (ns < minute)
		whole = ns / OP_SECOND, part = ns / OP_MILLISECOND % 1000, unit = "  s";
	else if (ns < hour)
		whole = ns / minute, part = ns / OP_SECOND % 60, unit = "  m";
	else
		whole = ns / hour, part = ns / minute % 60, unit = "  h";
	if (whole >= 1000)
		to += sprintf(to, "%" PRIu64, whole / 1000);
	*to++ = (char)(whole >= 100 ? '0' + whole / 100 % 10 : ' ');
	*to++ = (char)(whole >= 10 ? '0' + whole / 10 % 10 : ' ');
	*to++ = (char)('0' + whole % 10);
	*to++ = '.';
	*to++ = (char)('0' + part / 100);
	*to++ = (char)('0' + part / 10 % 10);
	*to++ = (char)('0' + part % 10);
	return mempcpy(to, unit, 3);
}

struct view_time view_time(uint64_t ns)
{
	struct view_time time;

	*view_write_time(time.text, ns) = '\0';
	return time;
}
