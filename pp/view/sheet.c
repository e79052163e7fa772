// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/sheet.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libop/base/clock.h"
#include "pp/model/stacks.h"
#include "pp/view/quote.h"
#include "pp/view/view.h"

static bool is_json(const struct pp_sheet *sheet)
{
	return sheet->format == PP_SHEET_JSON;
}

/* Returns whether the value has still to be printed. In a JSON array there is no name. */
static bool field(struct pp_sheet *sheet, const char *name, bool present)
{
	if (sheet->separates)
		fputc(',', sheet->out);
	sheet->separates = true;
	if (sheet->naming)
		fputs(name, sheet->out);
	if (is_json(sheet) && name)
		fprintf(sheet->out, "\"%s\":", name);
	if (is_json(sheet) && !present)
		fputs("null", sheet->out);
	return present && !sheet->naming;
}

/* `bracket` may end in a newline. */
static void open_group(struct pp_sheet *sheet, const char *name, const char *bracket)
{
	field(sheet, name, true);
	fputs(bracket, sheet->out);
	sheet->separates = false;
}

static void close_group(struct pp_sheet *sheet, const char *bracket)
{
	fputs(bracket, sheet->out);
	sheet->separates = is_json(sheet);
}

static void bytes_field(struct pp_sheet *sheet, const char *name, const char *text, size_t size)
{
	if (field(sheet, name, text) && text)
		(is_json(sheet) ? pp_quote_json : pp_quote_csv)(sheet->out, text, size);
}

static void text_field(struct pp_sheet *sheet, const char *name, const char *text)
{
	bytes_field(sheet, name, text, text ? strlen(text) : 0);
}

static void count_field(struct pp_sheet *sheet, const char *name, uint64_t count, bool present)
{
	if (field(sheet, name, present))
		fprintf(sheet->out, "%" PRIu64, count);
}

static void real_field(struct pp_sheet *sheet, const char *name, double value)
{
	if (field(sheet, name, isfinite(value)))
		fprintf(sheet->out, "%.8g", value);
}

static void flag_field(struct pp_sheet *sheet, const char *name, bool value)
{
	if (field(sheet, name, true))
		fputs(value ? "true" : "false", sheet->out);
}

/* `part` may be NULL. */
static void tally_fields(struct pp_sheet *sheet, const char *prefix, const struct pp_tally *part,
			 const struct pp_tally *whole)
{
	static const char *const suffixes[] = { "samples", "weight", "percent", "low", "high" };
	struct pp_interval interval =
		part ? pp_confidence(part, whole) : (struct pp_interval){ NAN, NAN };
	char names[OP_COUNT(suffixes)][24];

	for (size_t i = 0; i < OP_COUNT(suffixes); i++)
		stpcpy(stpcpy(names[i], prefix), suffixes[i]);
	count_field(sheet, names[0], part ? part->count : 0, part);
	count_field(sheet, names[1], part ? part->weight : 0, part);
	real_field(sheet, names[2], part ? pp_percent(part->weight, whole->weight) : NAN);
	real_field(sheet, names[3], interval.low);
	real_field(sheet, names[4], interval.high);
}

static void change_fields(struct pp_sheet *sheet, const struct pp_change *change,
			  const struct pp_change *total)
{
	uint64_t old = change->old.weight, new = change->new.weight;

	tally_fields(sheet, "", &change->new, &total->new);
	tally_fields(sheet, "old_", &change->old, &total->old);
	if (field(sheet, "change", true))
		fprintf(sheet->out, "%s%" PRIu64, new < old ? "-" : "",
			new < old ? old - new : new - old);
	real_field(sheet, "change_percent", pp_change_percent(change));
	real_field(sheet, "share_change_percent", pp_change_of_share(change, total));
	text_field(sheet, "verdict", pp_verdict_name(change->verdict));
	flag_field(sheet, "fails", change->fails);
}

static void cell_fields(struct pp_sheet *sheet, const struct pp_record *record, size_t class)
{
	if (sheet->comparison) {
		change_fields(sheet, &record->changes[class], &sheet->comparison->total[class]);
		return;
	}
	tally_fields(sheet, "", record->own ? &record->own[class] : NULL, &record->whole[class]);
	tally_fields(sheet, "total_", record->inclusive ? &record->inclusive[class] : NULL,
		     &record->whole[class]);
}

static void code_field(struct pp_sheet *sheet, const struct op_instruction *code)
{
	if (!field(sheet, "bytes", code) || !code)
		return;
	fputc('"', sheet->out);
	for (size_t i = 0; i < code->size; i++)
		fprintf(sheet->out, "%02x", code->bytes[i]);
	fputc('"', sheet->out);
}

/* The markers in stacks have an image whose ID is 0. */
static const char *name_of(const struct pp_image *image)
{
	return image && image->id ? image->name : NULL;
}

static void row_fields(struct pp_sheet *sheet, const struct pp_record *record)
{
	count_field(sheet, "id", sheet->rows, true);
	count_field(sheet, "parent", record->parent, record->parent);
	text_field(sheet, "kind", record->kind);
	text_field(sheet, "application", name_of(record->application));
	text_field(sheet, "image", name_of(record->image));
	text_field(sheet, "symbol", record->symbol);
	flag_field(sheet, "inlined", record->inlined);
	if (field(sheet, "address", record->address) && record->address)
		fprintf(sheet->out, "\"0x%" PRIx64 "\"", *record->address);
	text_field(sheet, "file", record->location.file);
	count_field(sheet, "line", record->location.line, record->location.line);
	if (sheet->extras & PP_SHEET_TREE) {
		flag_field(sheet, "recursive", record->recursive);
		count_field(sheet, "same_as", record->same_as, record->same_as);
	}
	if (sheet->extras & PP_SHEET_TEXT) {
		bytes_field(sheet, "text", record->text, record->text_size);
		code_field(sheet, record->code);
	}
}

static void class_fields(struct pp_sheet *sheet, const struct pp_profile *profile, size_t index)
{
	static const char *const names[PP_AXES] = {
		[PP_AXIS_TID] = "tid",
		[PP_AXIS_TGID] = "tgid",
		[PP_AXIS_CPU] = "cpu",
	};
	static const char *const modes[] = {
		"all", [OP_EVENT_KERNEL] = "kernel", [OP_EVENT_USER] = "user", "all"
	};
	const struct pp_class *class = &profile->classes.at[index];

	count_field(sheet, "class", index, true);
	text_field(sheet, "event", class->event->name);
	text_field(sheet, "mode", modes[class->event->flags & (OP_EVENT_KERNEL | OP_EVENT_USER)]);
	text_field(sheet, "unit",
		   class->event->flags & OP_EVENT_NANOSECONDS ? "nanoseconds" : "events");
	for (enum pp_axis axis = PP_AXIS_TID; axis < PP_AXES; axis++)
		count_field(sheet, names[axis], class->values[axis],
			    pp_has_axis(profile, axis) &&
				    (axis != PP_AXIS_CPU || class->values[axis] != OP_NO_CPU));
}

static void csv_line(struct pp_sheet *sheet, const struct pp_record *record, size_t class)
{
	row_fields(sheet, record);
	class_fields(sheet, sheet->profile, class);
	cell_fields(sheet, record, class);
	close_group(sheet, "\n");
}

static void describe_recording(struct pp_sheet *sheet, const struct op_recording *recording)
{
	time_t seconds = (time_t)(recording->start_time / OP_SECOND);
	char start[64];
	struct tm date;
	bool dated = recording->start_time && gmtime_r(&seconds, &date) &&
		     strftime(start, sizeof(start), "%FT%TZ", &date);
	const struct {
		const char *name, *text;
	} texts[] = {
		{ "tool", recording->tool },
		{ "command", recording->command },
		{ "start", dated ? start : "" },
		{ "host", recording->host },
		{ "cpu_model", recording->cpu_model },
		{ "architecture", recording->architecture },
		{ "kernel", recording->kernel_release },
	};

	for (size_t i = 0; i < OP_COUNT(texts); i++)
		text_field(sheet, texts[i].name, *texts[i].text ? texts[i].text : NULL);
}

static void describe_losses(struct pp_sheet *sheet, const struct op_reader *reader)
{
	static const char *const causes[] = {
		[OP_LOSS_OTHER] = "other",
		[OP_LOSS_BUFFER] = "buffer",
		[OP_LOSS_NO_MAPPING] = "no_mapping",
		[OP_LOSS_HISTORY] = "history",
		[OP_LOSS_HARDWARE] = "hardware",
		[OP_LOSS_WRITE] = "write",
		[OP_LOSS_DAMAGE] = "damage",
		[OP_LOSS_FILTERED] = "filtered",
		[OP_LOSS_THROTTLED] = "throttled",
		[OP_LOSS_BETWEEN_TICKS] = "between_ticks",
		[OP_LOSS_MISSED_TICKS] = "missed_ticks",
	};

	_Static_assert(OP_COUNT(causes) == OP_LOSSES, "a cause of loss has no name");
	open_group(sheet, "losses", "{");
	for (enum op_loss cause = 0; cause < OP_LOSSES; cause++)
		count_field(sheet, causes[cause], reader->losses[cause], true);
	close_group(sheet, "}");
}

static void describe_profile(struct pp_sheet *sheet, const char *name,
			     const struct pp_profile *profile)
{
	static const struct op_recording lost = { .cpu_model = "",
						  .architecture = "",
						  .kernel_release = "",
						  .host = "",
						  .tool = "",
						  .command = "" };

	open_group(sheet, name, "{");
	describe_recording(sheet, profile->recording ?: &lost);
	count_field(sheet, "samples_read", profile->reader.samples, true);
	count_field(sheet, "samples_selected", profile->selected, true);
	count_field(sheet, "whole_stacks", profile->ends.whole, profile->ends.stacks);
	describe_losses(sheet, &profile->reader);
	close_group(sheet, "}\n");
}

static void describe_classes(struct pp_sheet *sheet)
{
	const struct pp_profile *profile = sheet->profile;

	open_group(sheet, "classes", "[");
	for (size_t i = 0; i < profile->classes.len; i++) {
		const struct op_event *event = profile->classes.at[i].event;
		const struct pp_tally *total =
			profile->stacks ? &profile->stacks->total[i] : &profile->all.cells[i];

		open_group(sheet, NULL, "{");
		class_fields(sheet, profile, i);
		count_field(sheet, "count", event->count, true);
		count_field(sheet, "unit_mask", event->unit_mask, true);
		count_field(sheet, "samples", total->count, true);
		count_field(sheet, "weight", total->weight, true);
		close_group(sheet, "}");
	}
	close_group(sheet, "]\n");
}

struct pp_record pp_record_of(const char *kind, const struct pp_row *row,
			      const struct pp_tally *whole)
{
	const struct pp_entry *entry = pp_row_entry(row);
	const struct pp_symbol *symbol = entry->symbol;
	bool placed = !symbol->inlined && !pp_is_marker(symbol) && !pp_is_catch_all(symbol) &&
		      entry->image->stored->kind != OP_IMAGE_NAMES;

	return (struct pp_record){ .kind = kind,
				   .application = entry->application,
				   .image = entry->image,
				   .symbol = symbol->name,
				   .inlined = symbol->inlined,
				   .address = placed ? &symbol->vma : NULL,
				   .location = symbol->location,
				   .own = row->cells,
				   .inclusive = row->inclusive,
				   .whole = whole };
}

void pp_sheet_begin(struct pp_sheet *sheet)
{
	static const struct pp_change unchanged;

	if (!is_json(sheet)) {
		sheet->naming = true;
		if (!sheet->no_header)
			csv_line(sheet,
				 &(struct pp_record){ .whole = &unchanged.new,
						      .changes = &unchanged },
				 0);
		sheet->naming = false;
		return;
	}
	open_group(sheet, NULL, "{");
	text_field(sheet, "schema", "oprism");
	count_field(sheet, "version", PP_SCHEMA_VERSION, true);
	text_field(sheet, "view", sheet->view);
	describe_profile(sheet, "profile", sheet->profile);
	if (sheet->comparison)
		describe_profile(sheet, "old_profile", sheet->comparison->old);
	describe_classes(sheet);
	open_group(sheet, "rows", "[");
}

size_t pp_sheet_add(struct pp_sheet *sheet, struct pp_record record)
{
	size_t classes = sheet->profile->classes.len;

	sheet->rows++;
	if (!is_json(sheet)) {
		for (size_t class = 0; class < classes; class ++)
			csv_line(sheet, &record, class);
		return sheet->rows;
	}
	open_group(sheet, NULL, "\n{");
	row_fields(sheet, &record);
	open_group(sheet, "cells", "[");
	for (size_t class = 0; class < classes; class ++) {
		open_group(sheet, NULL, "{");
		cell_fields(sheet, &record, class);
		close_group(sheet, "}");
	}
	close_group(sheet, "]}");
	return sheet->rows;
}

void pp_sheet_end(struct pp_sheet *sheet, const struct op_list *notices)
{
	if (!is_json(sheet))
		return;
	close_group(sheet, "]\n");
	open_group(sheet, "notices", "[");
	op_vec_each(notice, notices)
		text_field(sheet, NULL, *notice);
	close_group(sheet, "]}\n");
}
