// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/count/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libop/base/clock.h"

enum {
	COLUMN = 25,
	PLACE_COLUMN = 12,
	GAP = 4,
	COUNT_SIZE = 96
};

static const char *const states[] = { [COUNT_NOT_SUPPORTED] = "not supported",
				      [COUNT_NOT_COUNTED] = "not counted",
				      [COUNT_COUNTED] = "counted" };

/* As ocount takes it, without the fields that have their defaults. */
static const char *name_of(const struct op_event_spec *spec, char name[OP_EVENT_TEXT_SIZE])
{
	char mask[24] = "";

	if (spec->type->typed_mask)
		snprintf(mask, sizeof(mask), ":%#" PRIx64, spec->type->typed_mask);
	snprintf(name, OP_EVENT_TEXT_SIZE, "%s%s%s", spec->type->name, mask,
		 !spec->kernel ? ":u"
		 : !spec->user ? ":k"
			       : "");
	return name;
}

static double percent_counted(const struct count_row *row)
{
	if (row->state != COUNT_COUNTED)
		return 0;
	return row->total.enabled ? 100 * (double)row->total.running / (double)row->total.enabled
				  : 100;
}

static bool has_unit(const struct count_row *row)
{
	return row->state == COUNT_COUNTED && row->spec.type->unit &&
	       isfinite(row->spec.type->scale);
}

static double in_unit(const struct count_row *row)
{
	return (double)row->total.estimate * row->spec.type->scale;
}

static const char *count_of(const struct count_row *row, bool grouped, char text[COUNT_SIZE])
{
	char digits[24], *end = text;

	if (row->state != COUNT_COUNTED)
		return states[row->state];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, row->total.estimate);

	for (int i = 0; i < length; i++) {
		if (grouped && i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	*end = '\0';
	return text;
}

static void print_time(const char *label, FILE *out)
{
	uint64_t tenths = op_clock(CLOCK_REALTIME) / (OP_SECOND / 10);

	fprintf(out, "%s%" PRIu64 ".%" PRIu64 "\n", label, tenths / 10, tenths % 10);
}

static void print_cell(const char *text, size_t width, FILE *out)
{
	size_t length = op_print_name(out, text);

	fprintf(out, "%*s", length < width ? (int)(width - length) : 1, "");
}

static void print_table(const struct count_report *report, FILE *out)
{
	const struct count_options *options = report->options;
	char name[OP_EVENT_TEXT_SIZE], count[COUNT_SIZE];
	size_t width = COLUMN;
	bool scaled = false;

	op_vec_each(row, &report->counters->rows) {
		size_t needed = strlen(name_of(&row->spec, name)) + GAP;

		width = OP_MAX(width, needed);
		scaled |= row->total.running && row->total.running < row->total.enabled;
	}
	if (options->interval)
		print_time("Current time (seconds since epoch): ", out);
	fprintf(out,
		"Events were actively counted for %" PRIu64 " nanoseconds.\nEvent counts (%s) for ",
		report->duration, scaled ? "scaled" : "actual");
	op_print_name(out, report->target);
	fputs(":\n\t", out);
	print_cell("Event", width, out);
	if (options->separate_cpu || options->separate_thread)
		print_cell(options->separate_cpu ? "CPU" : "Task ID", PLACE_COLUMN, out);
	print_cell("Count", COLUMN, out);
	fputs("% time counted\n", out);
	op_vec_each(row, &report->counters->rows) {
		fputc('\t', out);
		print_cell(name_of(&row->spec, name), width, out);
		if (row->place >= 0)
			fprintf(out, "%-*d", PLACE_COLUMN, row->place);
		print_cell(count_of(row, true, count), COLUMN, out);
		fprintf(out, "%.2f", percent_counted(row));
		if (has_unit(row)) {
			fprintf(out, "    (%.2f ", in_unit(row));
			op_print_name(out, row->spec.type->unit);
			fputc(')', out);
		}
		fputc('\n', out);
	}
}

static void print_csv_field(const char *text, FILE *out)
{
	if (!strpbrk(text, ",\"")) {
		op_print_name(out, text);
		return;
	}
	fputc('"', out);
	while (*text) {
		size_t length = strcspn(text, "\"");

		op_print_escaped(out, text, length, "");
		text += length;
		for (; *text == '"'; text++)
			fputs("\"\"", out);
	}
	fputc('"', out);
}

static void print_brief(const struct count_report *report, FILE *out)
{
	char name[OP_EVENT_TEXT_SIZE], count[COUNT_SIZE];

	if (report->options->interval)
		print_time("timestamp,", out);
	op_vec_each(row, &report->counters->rows) {
		if (row->place >= 0)
			fprintf(out, "%d,", row->place);
		print_csv_field(name_of(&row->spec, name), out);
		fprintf(out, ",%s,%.2f\n", count_of(row, false, count), percent_counted(row));
	}
}

/* Control codes and invalid UTF-8 first become \xNN, as in the table, to keep the JSON valid. */
static void print_json_string(const char *key, const char *text, FILE *out)
{
	op_auto_free char *safe = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&safe, &size);

	if (memory) {
		op_print_name(memory, text);
		fclose(memory);
	}
	fprintf(out, "\"%s\":\"", key);
	for (size_t i = 0; safe && i < size; i++)
		fprintf(out, "%s%c", safe[i] == '"' || safe[i] == '\\' ? "\\" : "", safe[i]);
	fputc('"', out);
}

static void print_json_row(const struct count_options *options, const struct count_row *row,
			   FILE *out)
{
	char name[OP_EVENT_TEXT_SIZE];

	print_json_string("event", name_of(&row->spec, name), out);
	if (row->place >= 0)
		fprintf(out, ",\"%s\":%d", options->separate_cpu ? "cpu" : "tid", row->place);
	fprintf(out, ",\"status\":\"%s\"", states[row->state]);
	if (row->state == COUNT_COUNTED)
		fprintf(out, ",\"count\":%" PRIu64 ",\"raw_count\":%" PRIu64, row->total.estimate,
			row->total.raw);
	else
		fputs(",\"count\":null,\"raw_count\":null", out);
	fprintf(out,
		",\"enabled_ns\":%" PRIu64 ",\"running_ns\":%" PRIu64 ",\"percent_counted\":%.2f",
		row->total.enabled, row->total.running, percent_counted(row));
	if (has_unit(row)) {
		fprintf(out, ",\"value\":%.9g,", in_unit(row));
		print_json_string("unit", row->spec.type->unit, out);
	}
}

static void print_json(const struct count_report *report, FILE *out)
{
	fputs("{\"version\":1,", out);
	print_json_string("target", report->target, out);
	fprintf(out, ",\"timestamp\":%.3f,\"duration_ns\":%" PRIu64 ",\"events\":[",
		(double)op_clock(CLOCK_REALTIME) / (double)OP_SECOND, report->duration);
	op_vec_each(row, &report->counters->rows) {
		fputs(row == report->counters->rows.at ? "{" : ",{", out);
		print_json_row(report->options, row, out);
		fputc('}', out);
	}
	fputs("]}\n", out);
}

void count_report_print(const struct count_report *report, FILE *out)
{
	enum count_layout layout = report->options->layout;

	if (layout == COUNT_TABLE || (layout == COUNT_BRIEF && report->is_first))
		fputc('\n', out);
	if (layout == COUNT_TABLE)
		print_table(report, out);
	else if (layout == COUNT_BRIEF)
		print_brief(report, out);
	else
		print_json(report, out);
}
