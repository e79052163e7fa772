// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/parts.h"

struct op_cursor op_trace_counted(const struct op_trace_file *file, struct op_cursor *from,
				  size_t size)
{
	uint64_t count = op_trace_take(file, from, size);

	return op_cursor_part(from, count > OP_TRACE_MAX_SECTION ? UINT64_MAX : count);
}

const char *op_trace_as_text(struct op_buf *room, struct op_cursor bytes)
{
	room->len = 0;
	op_buf_put(room, bytes.at, bytes.left);
	return op_buf_text(room);
}

static void read_headers(struct op_trace_file *file, struct op_cursor *from)
{
	op_auto_buf struct op_buf room = { 0 };

	if (strcmp(op_cursor_string(from), "header_page") != 0)
		op_cursor_fail(from);
	const char *commit =
		strstr(op_trace_as_text(&room, op_trace_counted(file, from, 8)), " commit;");
	const char *size = commit ? strstr(commit, "size:") : NULL;

	/* The size at the file's start is that of the recorder, which may differ. */
	if (size && (size[5] == '4' || size[5] == '8'))
		file->long_size = (uint32_t)(size[5] - '0');
	if (strcmp(op_cursor_string(from), "header_event") != 0)
		op_cursor_fail(from);
	op_trace_counted(file, from, 8);
}

static int read_system(struct op_trace_file *file, struct op_cursor *from, const char *system)
{
	op_auto_buf struct op_buf room = { 0 };

	for (uint64_t left = op_trace_take(file, from, 4); left && !from->failed; left--) {
		const char *format = op_trace_as_text(&room, op_trace_counted(file, from, 8));

		if (room.failed || op_trace_types_add(&file->types, system, format))
			return -1;
	}
	return 0;
}

int op_trace_read_part(struct op_trace_file *file, enum op_trace_option part,
		       struct op_cursor *from)
{
	op_auto_buf struct op_buf room = { 0 };
	const char *text;

	switch (part) {
	case OP_OPTION_HEADERS:
		read_headers(file, from);
		return 0;
	case OP_OPTION_FTRACE_FORMATS:
		return read_system(file, from, "ftrace");
	case OP_OPTION_FORMATS:
		for (uint64_t left = op_trace_take(file, from, 4); left && !from->failed; left--)
			if (read_system(file, from, op_cursor_string(from)))
				return -1;
		return 0;
	case OP_OPTION_SYMBOLS:
		return op_trace_names_set_symbols(&file->names, op_trace_counted(file, from, 4));
	case OP_OPTION_PRINTK:
		text = op_trace_as_text(&room, op_trace_counted(file, from, 4));
		op_buf_put(&file->printk_formats, text, strlen(text) + 1);
		return file->printk_formats.failed ? -1 : 0;
	default:
		return op_trace_names_add_tasks(
			&file->names, op_trace_as_text(&room, op_trace_counted(file, from, 8)));
	}
}

const char *op_trace_part_name(enum op_trace_option part)
{
	static const char *const names[] = { "page layout",    "ftrace formats", "event formats",
					     "kernel symbols", "printk formats", "task names" };

	return names[part - OP_OPTION_HEADERS];
}
