// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A line for each event, in trace-cmd's layout.
 *
 * An entry's line waits until it is known whether it opens a block, is a leaf, or is folded away.
 * In a whole graph the next record decides that, and in a folded one the task's next line.
 */
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/trace/printer.h"
#include "libop/trace/put.h"
#include "utils/trace/report.h"

enum {
	FLUSH_SIZE = 64 << 10,
	TASK_WIDTH = 16,
	ID_WIDTH = 5,
	EVENT_WIDTH = 20,
	DURATION_WIDTH = 7,
};

struct listing {
	struct report *report;
	FILE *out;
	struct op_trace_printer *printer;
	struct op_buf lines, details;
	size_t instance_width;
	bool folds;
	const struct op_trace_record *record;
	bool record_is_shown;
	/* In a whole graph, that of the last record if that was an entry. */
	struct op_call_stack *just_entered;
};

/* The start of a line. */
struct heading {
	uint32_t instance, cpu, task;
	const char *task_name, *event;
	uint64_t time;
};

static void put_escaped(struct op_buf *out, const char *text, size_t size, bool keeps_lines)
{
	size_t clean_from = 0;

	for (size_t i = 0; i < size;) {
		if ((text[i] >= ' ' && text[i] < 0x7f) || text[i] == '\t' ||
		    (text[i] == '\n' && keeps_lines)) {
			i++;
			continue;
		}
		size_t length = op_printable_length(text + i, size - i);

		if (!length) {
			op_buf_put(out, text + clean_from, i - clean_from);
			op_put_text(out, "\\x");
			op_put_number(out, (uint8_t)text[i], 16, '0', 2);
			clean_from = i + 1;
		}
		i += length ?: 1;
	}
	op_buf_put(out, text + clean_from, size - clean_from);
}

/* At the right of `width` columns. Returns its length. */
static size_t put_name(struct op_buf *out, const char *name, size_t width)
{
	size_t length = strlen(name);

	op_put_fill(out, ' ', length, width);
	put_escaped(out, name, length, false);
	return length;
}

static void put_instance(struct listing *listing, uint32_t instance)
{
	if (!listing->instance_width)
		return;
	put_name(&listing->lines, listing->report->file.instances.at[instance].name,
		 listing->instance_width);
	op_put_text(&listing->lines, instance ? ": " : "  ");
}

static void put_time(struct listing *listing, const struct heading *heading)
{
	struct op_buf *out = &listing->lines;
	uint64_t time = heading->time, micro = time / 1000 + (time % 1000 >= 500);
	bool full = listing->report->full_times;

	if (listing->report->file.instances.at[heading->instance].in_ticks) {
		op_put_text(out, "]");
		op_put_number(out, time, 10, ' ', 12);
		return;
	}
	op_put_text(out, "] ");
	op_put_number(out, full ? time / OP_SECOND : micro / 1000000, 10, ' ', 5);
	op_put_text(out, ".");
	op_put_number(out, full ? time % OP_SECOND : micro % 1000000, 10, '0', full ? 9 : 6);
}

static void put_heading(struct listing *listing, const struct heading *heading)
{
	struct op_buf *out = &listing->lines;

	put_instance(listing, heading->instance);
	put_name(out, heading->task_name, TASK_WIDTH);
	op_put_text(out, "-");
	size_t start = out->len;

	op_put_signed(out, (int32_t)heading->task);
	op_put_fill(out, ' ', out->len - start, ID_WIDTH);
	op_put_text(out, " [");
	op_put_number(out, heading->cpu, 10, '0', 3);
	put_time(listing, heading);
	op_put_text(out, ": ");
	size_t length = put_name(out, heading->event, 0);

	op_put_text(out, ": ");
	op_put_fill(out, ' ', length, EVENT_WIDTH);
}

static void put_record_heading(struct listing *listing)
{
	const struct op_trace_record *record = listing->record;

	put_heading(listing,
		    &(struct heading){ record->instance, record->cpu, record->task,
				       record->task_name, record->type->name, record->time });
}

static const char *mark_of(uint64_t duration)
{
	static const char *const marks[] = { "  ", "+ ", "! ", "# ", "* ", "@ ", "$ " };
	size_t rank = 0;

	for (uint64_t limit = 10 * OP_MICROSECOND; rank + 1 < OP_COUNT(marks) && duration > limit;
	     limit *= 10)
		rank++;
	return marks[rank];
}

/* The column of durations, and the indentation. */
static void put_margin(struct op_buf *out, const struct op_call *call, bool has_duration)
{
	if (has_duration) {
		op_put_text(out, mark_of(call->duration));
		size_t start = out->len;

		op_put_number(out, call->duration / 1000, 10, ' ', 0);
		if (out->len - start < DURATION_WIDTH) {
			op_put_text(out, ".");
			op_put_number(out, call->duration % 1000, 10, '0', 3);
		}
		size_t length = out->len - start;

		op_put_text(out, " us ");
		op_put_fill(out, ' ', length, DURATION_WIDTH);
	} else {
		op_put_fill(out, ' ', 0, strlen("+ ") + DURATION_WIDTH + strlen(" us "));
	}
	op_put_text(out, "|  ");
	op_put_fill(out, ' ', 0, 2 * (size_t)call->depth);
}

static void put_function(struct listing *listing, const struct op_call *call)
{
	struct op_trace_hex room;

	put_name(&listing->lines,
		 op_trace_function_name(&listing->report->file.names, call->function, &room), 0);
}

static void put_entry(struct listing *listing, const struct op_call_stack *stack,
		      struct op_call *call, bool as_leaf)
{
	put_heading(listing, &(struct heading){ stack->instance, call->cpu, stack->task,
						call->task_name, "funcgraph_entry", call->time });
	put_margin(&listing->lines, call, as_leaf);
	put_function(listing, call);
	op_put_text(&listing->lines, as_leaf ? "();\n" : "() {\n");
	call->announced = true;
}

/* Opens the blocks of those among the outermost `count` calls that still wait. */
static void announce(struct listing *listing, struct op_call_stack *stack, size_t count)
{
	size_t first = count;

	while (first && !stack->open.at[first - 1].announced)
		first--;
	for (; first < count; first++) {
		struct op_call *call = &stack->open.at[first];

		if (call->wanted && report_shows_depth(listing->report, call))
			put_entry(listing, stack, call, false);
		call->announced = true;
	}
}

static void announce_all(void *context, struct op_call_stack *stack)
{
	if (stack)
		announce(context, stack, stack->open.len);
}

static void on_enter(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct listing *listing = context;

	(void)call;
	listing->just_entered = listing->folds ? NULL : stack;
}

static void on_leave(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct listing *listing = context;
	bool is_brief = call->has_duration && call->duration < listing->report->min_time;
	bool as_leaf = call->has_entry && call->wanted && !call->announced;

	if (!report_shows_depth(listing->report, call) || (is_brief && !call->announced) ||
	    (!as_leaf && !listing->record_is_shown))
		return;
	announce(listing, stack, stack->open.len - call->has_entry);
	if (as_leaf) {
		put_entry(listing, stack, call, true);
		return;
	}
	put_record_heading(listing);
	put_margin(&listing->lines, call, call->has_duration);
	op_put_text(&listing->lines, call->has_entry ? "}\n" : "} /* ");
	if (!call->has_entry) {
		put_function(listing, call);
		op_put_text(&listing->lines, " */\n");
	}
}

static void put_gap(struct listing *listing, const struct op_trace_record *gap)
{
	put_instance(listing, gap->instance);
	op_buf_printf(&listing->lines, "CPU:%" PRIu32 " [", gap->cpu);
	if (gap->lost)
		op_buf_printf(&listing->lines, "%" PRIu64 " ", gap->lost);
	op_put_text(&listing->lines,
		    gap->kind == OP_TRACE_LOSS ? "EVENTS DROPPED]\n" : "DAMAGED DATA SKIPPED]\n");
}

static void put_event(struct listing *listing)
{
	struct op_buf *details = &listing->details;

	details->len = 0;
	bool has_lines = op_trace_print(listing->printer, listing->record, details);

	put_record_heading(listing);
	if (details->len)
		put_escaped(&listing->lines, (const char *)details->data, details->len, has_lines);
	op_put_text(&listing->lines, "\n");
}

static int flush(struct listing *listing, struct op_error *error)
{
	struct op_buf *lines = &listing->lines;
	size_t size = lines->len;

	if (lines->failed || listing->details.failed)
		return op_fail_memory(error);
	lines->len = 0;
	if (size && fwrite(lines->data, 1, size, listing->out) != size)
		return op_fail_errno(error, "cannot write the report");
	return 0;
}

static int on_record(void *context, struct op_calls *calls, const struct op_trace_record *record,
		     bool shown, struct op_error *error)
{
	struct listing *listing = context;
	struct op_call_stack *entered = listing->just_entered;

	listing->record = record;
	listing->record_is_shown = shown;
	listing->just_entered = NULL;
	if (entered && !(record->type && record->type->role == OP_ROLE_EXIT &&
			 record->stream == entered->stream && record->task == entered->task))
		announce_all(listing, entered);
	if (shown && record->kind != OP_TRACE_EVENT) {
		if (listing->folds)
			op_vec_each(stack, &calls->stacks)
				announce_all(listing, stack);
		put_gap(listing, record);
	} else if (shown && !report_is_call(record)) {
		if (listing->folds)
			announce_all(listing, op_calls_stack(calls, record));
		put_event(listing);
	}
	return listing->lines.len >= FLUSH_SIZE ? flush(listing, error) : 0;
}

int report_text(struct report *report, FILE *out, struct op_error *error)
{
	struct listing listing = {
		.report = report,
		.out = out,
		.printer = op_trace_printer_new(&report->file, !report->no_plugins),
		.folds = report->depth || report->min_time,
	};
	const struct report_view view = { on_record,
					  { on_enter, on_leave, announce_all, &listing } };

	if (!listing.printer)
		return op_fail_memory(error);
	op_vec_each(instance, &report->file.instances)
		listing.instance_width = OP_MAX(listing.instance_width, strlen(instance->name));
	op_buf_printf(&listing.lines, "cpus=%" PRIu32 "\n", report->file.cpus);
	int result = report_walk(report, &view, error) ?: flush(&listing, error);

	op_trace_printer_free(listing.printer);
	op_buf_free(&listing.lines);
	op_buf_free(&listing.details);
	return result;
}
