// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/head.h"

#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/ftrace/catalog.h"
#include "libop/ftrace/names.h"

enum option {
	OPTION_END = 0,
	OPTION_CPU_STATS = 2,
	OPTION_CLOCK = 4,
	OPTION_UNAME = 5,
};

static void put_string(struct op_buf *head, const char *text)
{
	op_buf_put(head, text, strlen(text) + 1);
}

/* The size, in `width` bytes, and then the contents. */
static void put_block(struct op_buf *head, const struct op_buf *block, size_t width)
{
	head->failed |= block->failed;
	op_buf_le(head, block->len, width);
	op_buf_put(head, block->data, block->len);
}

static int put_file(struct op_buf *head, struct tracefs_instance *instance, const char *file,
		    size_t width, struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 };

	if (op_ftrace_read(instance, file, &text, error))
		return -1;
	put_block(head, &text, width);
	return 0;
}

static int put_formats(struct op_buf *head, char *const *events, size_t count,
		       struct op_error *error)
{
	char file[PATH_MAX];

	op_buf_le(head, count, 4);
	for (size_t i = 0; i < count; i++)
		if (put_file(head, NULL,
			     op_ftrace_event_file(events[i], "format", file, sizeof(file)), 8,
			     error))
			return -1;
	return 0;
}

static int put_tracer_formats(struct op_buf *head, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 }, events = { 0 };
	char path[PATH_MAX], event[NAME_MAX + 8];

	snprintf(path, sizeof(path), "%s/events/ftrace", tracefs_tracing_dir());
	if (op_list_dir(AT_FDCWD, path, &names))
		return op_fail_errno(error, "cannot read %s", path);
	op_vec_each(name, &names) {
		snprintf(event, sizeof(event), "ftrace:%s", *name);
		op_ftrace_event_file(event, "format", path, sizeof(path));
		if (tracefs_file_exists(NULL, path) && op_list_add(&events, event))
			return op_fail_memory(error);
	}
	return put_formats(head, events.at, events.len, error);
}

static int put_event_formats(struct op_buf *head, struct tracefs_instance *instance,
			     struct op_error *error)
{
	op_auto_list struct op_list events = { 0 };
	op_auto_buf struct op_buf systems = { 0 };
	size_t count = 0;

	if (op_ftrace_lines(instance, "set_event", &events, error))
		return -1;
	op_list_sort(&events);
	for (size_t first = 0, end = 0; first < events.len; first = end, count++) {
		size_t length = strcspn(events.at[first], ":");

		while (end < events.len && !strncmp(events.at[first], events.at[end], length + 1))
			end++;
		op_buf_put(&systems, events.at[first], length);
		op_buf_le(&systems, 0, 1);
		if (put_formats(&systems, events.at + first, end - first, error))
			return -1;
	}
	head->failed |= systems.failed;
	op_buf_le(head, count, 4);
	op_buf_put(head, systems.data, systems.len);
	return 0;
}

static bool has_addresses(const char *symbols)
{
	for (const char *line = symbols; line; line = strchr(line + 1, '\n'))
		if (strtoull(line, NULL, 16))
			return true;
	return false;
}

/* Where the kernel hides their addresses, the symbols would give every function a wrong name. */
static void put_symbols(struct op_buf *head)
{
	op_auto_buf struct op_buf symbols = { 0 };

	if (op_read_file(AT_FDCWD, "/proc/kallsyms", INT_MAX, &symbols) ||
	    !has_addresses(op_buf_text(&symbols))) {
		op_warn("optrace: /proc/kallsyms gives no addresses, so the trace has no names of "
			"functions; see kernel.kptr_restrict");
		op_buf_free(&symbols);
	}
	put_block(head, &symbols, 4);
}

int op_trace_head_begin(struct op_buf *head, const struct op_ftrace_session *session,
			const struct op_map *names, struct op_error *error)
{
	op_auto_buf struct op_buf tasks = { 0 };

	put_string(head, "\x17\x08\x44tracing6");
	op_buf_le(head, 0, 1); /* little-endian */
	op_buf_le(head, sizeof(long), 1);
	op_buf_le(head, session->page_size, 4);
	put_string(head, "header_page");
	if (put_file(head, session->instance, "events/header_page", 8, error))
		return -1;
	put_string(head, "header_event");
	if (put_file(head, session->instance, "events/header_event", 8, error) ||
	    put_tracer_formats(head, error) || put_event_formats(head, session->instance, error))
		return -1;
	put_symbols(head);
	if (put_file(head, NULL, "printk_formats", 4, error))
		return -1;
	op_task_names_print(names, &tasks);
	put_block(head, &tasks, 8);
	return head->failed ? op_fail_memory(error) : 0;
}

/* Uses up the text. */
static void put_option(struct op_buf *head, enum option option, struct op_buf *text)
{
	op_buf_le(text, 0, 1);
	op_buf_le(head, option, 2);
	put_block(head, text, 4);
	op_buf_free(text);
}

static int put_options(struct op_buf *head, const struct op_ftrace_session *session,
		       struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 };
	struct op_ftrace_counts counts = { 0 };
	struct utsname system;

	put_string(head, "options  ");
	for (unsigned cpu = 0; cpu < session->cpus; cpu++) {
		op_buf_printf(&text, "CPU: %u\n", cpu);
		if (op_ftrace_count(session->instance, cpu, &counts, &text, error))
			return -1;
		put_option(head, OPTION_CPU_STATS, &text);
	}
	if (op_ftrace_read(session->instance, "trace_clock", &text, error))
		return -1;
	put_option(head, OPTION_CLOCK, &text);
	uname(&system);
	op_buf_printf(&text, "%s %s %s %s", system.sysname, system.nodename, system.release,
		      system.machine);
	put_option(head, OPTION_UNAME, &text);
	op_buf_le(head, OPTION_END, 2);
	return 0;
}

int op_trace_head_end(struct op_buf *head, const struct op_ftrace_session *session,
		      const uint64_t *sizes, struct op_error *error)
{
	op_auto_buf struct op_buf clock = { 0 };
	size_t page = session->page_size;

	op_buf_le(head, session->cpus, 4);
	/* With OPTION_CLOCK, readers expect the clock once more, after the table of CPUs. */
	if (put_options(head, session, error) ||
	    put_file(&clock, session->instance, "trace_clock", 8, error))
		return -1;
	put_string(head, "flyrecord");
	size_t size = (head->len + session->cpus * (size_t)16 + clock.len + page - 1) / page * page;
	uint64_t offset = size;

	for (unsigned cpu = 0; cpu < session->cpus; offset += sizes[cpu++]) {
		op_buf_le(head, offset, 8);
		op_buf_le(head, sizes[cpu], 8);
	}
	op_buf_put(head, clock.data, clock.len);
	while (head->len < size && !head->failed)
		op_buf_le(head, 0, 1);
	return head->failed || clock.failed ? op_fail_memory(error) : 0;
}
