// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/printer.h"

#include <event-parse.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "libop/base/text.h"
#include "libop/trace/guard.h"
#include "libop/trace/plan.h"
#include "libop/trace/put.h"

enum {
	/* After so many the library is left alone. */
	MAX_FAULTS = 3,
	/* What it reads beyond a record is zeros, and then a page that faults. */
	COPY_SIZE = 2 * OP_TRACE_MAX_PAGE,
	FENCE_SIZE = OP_TRACE_MAX_PAGE,
};

enum method {
	UNDECIDED,
	BY_FIELDS,
	BY_PLAN,
	BY_LIBRARY,
	AS_SWITCH,
};

struct style {
	enum method method;
	bool has_lines;
	struct op_plan plan;
	struct tep_event *event;
	char states[32]; /* a switch's letter for each bit of prev_state */
};

struct op_trace_printer {
	struct op_trace_file *file;
	struct style *styles;
	bool use_plugins;
	unsigned faults;
	struct tep_handle *library;
	struct tep_plugin_list *plugins;
	struct trace_seq text;
	uint8_t *copy;
	const struct op_trace_record *record; /* for the guarded functions */
};

static char *resolve(void *context, unsigned long long *address, char **module)
{
	const struct op_trace_symbol *symbol = op_trace_symbol(context, *address);

	*module = NULL;
	if (!symbol)
		return NULL;
	*address = symbol->address;
	return (char *)symbol->name;
}

/* Takes lines such as 0xc0a1 : "text". The library's own parser reads past the end of any other. */
static void register_printk_formats(struct tep_handle *library, const char *text)
{
	op_auto_free char *copy = strdup(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char *end;
		uint64_t address = strtoull(line, &end, 16);

		if (op_starts_with(end, " : \"") && end[4])
			tep_register_print_string(library, end + 3, address);
	}
}

static void set_up_library(void *context)
{
	struct op_trace_printer *printer = context;
	struct op_trace_file *file = printer->file;
	struct tep_handle *library = printer->library;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_file_bigendian(library, file->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_local_bigendian(library, TEP_LITTLE_ENDIAN);
	tep_set_long_size(library, (int)file->long_size);
	tep_set_page_size(library, (int)file->page_size);
	tep_set_function_resolver(library, resolve, &file->names);
	/* Until its first search for a task, it keeps every name that a plugin gives it. */
	tep_register_comm(library, "init", 1);
	tep_data_comm_from_pid(library, 1);
	if (printer->use_plugins)
		printer->plugins = tep_load_plugins(library);
	if (file->printk_formats.len)
		register_printk_formats(library, (const char *)file->printk_formats.data);
}

struct op_trace_printer *op_trace_printer_new(struct op_trace_file *file, bool use_plugins)
{
	struct op_trace_printer *printer = malloc(sizeof(*printer));

	if (!printer)
		return NULL;
	*printer = (struct op_trace_printer){
		.file = file,
		.styles = calloc(file->types.all.len + 1, sizeof(*printer->styles)),
		.use_plugins = use_plugins,
		.library = tep_alloc(),
		.copy = mmap(NULL, COPY_SIZE + FENCE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0),
	};
	trace_seq_init(&printer->text);
	op_guard_start();
	if (!printer->styles || !printer->library || printer->copy == MAP_FAILED ||
	    mprotect(printer->copy, COPY_SIZE, PROT_READ | PROT_WRITE)) {
		op_trace_printer_free(printer);
		return NULL;
	}
	if (!op_guard_run(set_up_library, printer)) {
		op_trace_damage(file, "its printk formats are damaged");
		printer->faults++;
	}
	return printer;
}

static void free_library(void *context)
{
	struct op_trace_printer *printer = context;

	tep_unload_plugins(printer->plugins, printer->library);
	tep_free(printer->library);
}

void op_trace_printer_free(struct op_trace_printer *printer)
{
	if (!printer)
		return;
	for (size_t i = 0; printer->styles && i < printer->file->types.all.len; i++)
		op_plan_free(&printer->styles[i].plan);
	if (printer->library)
		op_guard_run(free_library, printer);
	op_guard_stop();
	trace_seq_destroy(&printer->text);
	if (printer->copy != MAP_FAILED)
		munmap(printer->copy, COPY_SIZE + FENCE_SIZE);
	free(printer->styles);
	free(printer);
}

static struct style *current_style(struct op_trace_printer *printer)
{
	return &printer->styles[printer->record->type->index];
}

static void use_library(struct op_trace_printer *printer, void (*work)(void *context))
{
	const struct op_trace_type *type = printer->record->type;

	if (printer->faults < MAX_FAULTS && op_guard_run(work, printer))
		return;
	current_style(printer)->method = BY_FIELDS;
	if (printer->faults++ < MAX_FAULTS)
		op_trace_damage(printer->file,
				"the format of %s/%s cannot be followed, so its fields are listed",
				type->system, type->name);
}

static void parse_format(void *context)
{
	struct op_trace_printer *printer = context;
	const struct op_trace_type *type = printer->record->type;
	struct style *style = current_style(printer);

	tep_parse_format(printer->library, &style->event, type->format, strlen(type->format),
			 type->system);
	if (!style->event)
		style->method = BY_FIELDS;
	else if (op_plan_make(&style->plan, type, style->event, printer->file->long_size))
		style->method = BY_PLAN;
	else
		style->method = BY_LIBRARY;
}

/* Reads a table such as { 0x01, "S" }, { 0x02, "D" }. */
static bool find_states(struct style *style, const char *format)
{
	bool found = false;

	for (const char *at = format; (at = strchr(at, '{')); at++) {
		char *end;
		uint64_t bit = strtoull(at + 1, &end, 0);

		if (bit && bit <= UINT32_MAX && op_starts_with(end, ", \"") && end[3]) {
			style->states[__builtin_ctzll(bit)] = end[3];
			found = true;
		}
	}
	return found;
}

static void choose_method(struct op_trace_printer *printer, struct style *style)
{
	const struct op_trace_type *type = printer->record->type;

	style->has_lines = type->role == OP_ROLE_STACK || strstr(type->format, "\\n");
	if (printer->use_plugins && type->role == OP_ROLE_SWITCH &&
	    find_states(style, type->format))
		style->method = AS_SWITCH;
	else
		use_library(printer, parse_format);
}

static void put_task(const struct op_trace_record *record, unsigned name, struct op_buf *out)
{
	struct op_cursor text = op_trace_text(record, record->type->known[name]);

	op_buf_put(out, text.at, text.left);
	op_put_text(out, ":");
	op_put_signed(out, (int64_t)op_trace_known(record, name + OP_NEXT_TASK));
	op_put_text(out, " [");
	op_put_signed(out, (int64_t)op_trace_known(record, name + OP_NEXT_PRIORITY));
	op_put_text(out, "]");
}

/* The plugin's layout. Its letters are those of old kernels, so these are the format's. */
static void put_switch(const struct style *style, const struct op_trace_record *record,
		       struct op_buf *out)
{
	uint32_t state = (uint32_t)op_trace_known(record, OP_PREVIOUS_STATE);
	const char *separator = " ";

	put_task(record, OP_PREVIOUS_NAME, out);
	for (; state; state &= state - 1) {
		const char *letter = &style->states[__builtin_ctz(state)];

		if (*letter) {
			op_put_text(out, separator);
			op_buf_put(out, letter, 1);
			separator = "|";
		}
	}
	op_put_text(out, *separator == ' ' ? " R ==> " : " ==> ");
	put_task(record, OP_NEXT_NAME, out);
}

static void put_fields(const struct op_trace_record *record, struct op_buf *out)
{
	op_put_text(out, "[FAILED TO PARSE]");
	op_vec_each(field, &record->type->fields) {
		if (op_starts_with(field->name, "common_"))
			continue;
		op_buf_printf(out, " %s=", field->name);
		if (field->place == OP_FIELD_NUMBER && field->is_signed) {
			op_put_signed(out, (int64_t)op_trace_number(record, field));
		} else if (field->place == OP_FIELD_NUMBER) {
			op_put_number(out, op_trace_number(record, field), 10, ' ', 0);
		} else if (field->is_text) {
			struct op_cursor text = op_trace_text(record, field);

			op_buf_put(out, text.at, text.left);
		} else {
			for (struct op_cursor bytes = op_trace_bytes(record, field); bytes.left;)
				op_put_number(out, op_cursor_le(&bytes, 1), 16, '0', 2);
		}
	}
}

static void print_by_library(void *context)
{
	struct op_trace_printer *printer = context;
	const struct op_trace_record *record = printer->record;
	struct tep_record copy = { .ts = record->time,
				   .size = (int)record->size,
				   .data = printer->copy,
				   .cpu = (int)record->cpu };

	trace_seq_reset(&printer->text);
	tep_print_event(printer->library, &printer->text, &copy, "%s", TEP_PRINT_INFO);
}

bool op_trace_print(struct op_trace_printer *printer, const struct op_trace_record *record,
		    struct op_buf *out)
{
	if (!record->type->format) {
		op_buf_printf(out, "[the file has no format for the ID %" PRIu64 "]",
			      op_trace_number_at(record, 0, 2));
		return false;
	}
	printer->record = record;
	struct style *style = current_style(printer);
	size_t start = out->len;

	if (style->method == UNDECIDED)
		choose_method(printer, style);
	if (style->method == BY_LIBRARY) {
		memcpy(printer->copy, record->data, record->size);
		use_library(printer, print_by_library);
		memset(printer->copy, 0, record->size);
	}
	if (style->method == BY_LIBRARY) {
		out->failed |= printer->text.state != TRACE_SEQ__GOOD;
		op_buf_put(out, printer->text.buffer, printer->text.len);
	} else if (style->method == BY_PLAN) {
		op_plan_print(&style->plan, record, &printer->file->names, out);
	} else if (style->method == AS_SWITCH) {
		put_switch(style, record, out);
	} else {
		put_fields(record, out);
	}
	if (out->len > start && out->data[out->len - 1] == '\n')
		out->len--;
	return style->has_lines;
}
