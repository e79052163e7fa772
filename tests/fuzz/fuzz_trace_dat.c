// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads a trace.dat, filters its events and pairs its calls. It leaves out the printer, since that
 * lets libtraceevent fault, which a sanitizer would not let pass.
 */
#include "tests/fuzz/surroundings.h"

#if __has_include(<event-parse.h>)
#include "libop/trace/calls.h"
#include "libop/trace/filter.h"

static void check_call(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct op_trace_hex room;

	FUZZ_CHECK(call->has_entry ? call == &stack->open.at[stack->open.len - 1]
				   : !stack->open.len);
	fuzz_use(op_trace_function_name(context, call->function, &room));
}

static void check_event(const struct op_trace_record *record)
{
	fuzz_use(record->task_name);
	op_vec_each(field, &record->type->fields)
		if (field->place == OP_FIELD_NUMBER)
			FUZZ_CHECK(field->offset + field->size <= record->size);
		else
			FUZZ_CHECK(op_trace_text(record, field).left <= record->size);
}

static void walk(struct op_trace_file *file)
{
	const struct op_call_observer observer = { check_call, check_call, NULL, &file->names };
	OP_GUARD(op_trace_reader_free) struct op_trace_reader reader = { 0 };
	OP_GUARD(op_trace_filter_free) struct op_trace_filter filter = { .file = file };
	OP_GUARD(op_calls_free) struct op_calls calls = { 0 };
	const struct op_trace_record *record;
	struct op_error error;

	if (op_trace_reader_init(&reader, file, &error) ||
	    op_calls_init(&calls, &reader, observer, &error))
		return;
	op_trace_filter_add(&filter,
			    "demo: 9 / ret < site * site || name ~ 'l*' || site == 'outer'", true,
			    &error);
	while (!op_trace_read(&reader, &record, &error) && record) {
		bool is_event = record->kind == OP_TRACE_EVENT;

		if (is_event)
			check_event(record);
		FUZZ_CHECK(!op_calls_feed(&calls, record,
					  is_event && op_trace_filter_passes(&filter, record),
					  &error));
	}
	op_calls_finish(&calls);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_GUARD(op_trace_close) struct op_trace_file file = { .fd = -1 };
	op_auto_close int fd = fuzz_file(data, size);
	struct op_error error;

	fuzz_keep_quiet();
	if (!op_trace_open(&file, fuzz_path(fd), &error))
		walk(&file);
	return 0;
}
#else
/* The reader is built only along with optrace. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	(void)data, (void)size;
	return 0;
}
#endif
