// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pp/model/stacks.h"
#include "pp/view/format.h"

#define GONE "---"

enum width {
	VMA_WIDTH = 9,
	SAMPLES_WIDTH = 9,
	RUNNING_SAMPLES_WIDTH = 14,
	PERCENT_WIDTH = 9,
	RUNNING_PERCENT_WIDTH = 11,
	DIFF_WIDTH = 10,
	INTERVAL_WIDTH = PP_INTERVAL_WIDTH + 1,
	LOCATION_WIDTH = 28,
	IMAGE_WIDTH = 25,
};

static bool a_class_has_several_applications(const struct pp_profile *profile)
{
	const char *seen[PP_MAX_CLASSES] = { 0 };

	op_vec_each(entry, &profile->entries) {
		if (!entry->tally.count)
			continue;
		if (seen[entry->class] && seen[entry->class] != entry->application->name)
			return true;
		seen[entry->class] = entry->application->name;
	}
	return false;
}

struct pp_table pp_table_for(const struct pp_view *view)
{
	return (struct pp_table){ view,
				  .applications = a_class_has_several_applications(view->profile),
				  .vma_digits = 8 };
}

void pp_table_fit(struct pp_table *table, const struct pp_entry *function)
{
	const char *application = function->application->name;

	if (pp_is_marker(function->symbol))
		return;
	if (function->symbol->vma > UINT32_MAX)
		table->vma_digits = 16;
	table->images |= function->image->name != application;
	table->application = table->application ?: application;
	table->applications |= strcmp(table->application, application) != 0;
}

static void start_cell(struct pp_table *table)
{
	fprintf(table->view->out, "%*s", table->padding, "");
}

static void end_cell(struct pp_table *table, size_t written, size_t width)
{
	table->padding = written < width ? (int)(width - written) : 1;
}

void pp_table_text(struct pp_table *table, const char *text, size_t width)
{
	start_cell(table);
	end_cell(table, op_print_name(table->view->out, text), width);
}

void pp_table_count(struct pp_table *table, uint64_t count, size_t width)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, count);
	pp_table_text(table, text, width);
}

static void share_cells(struct pp_table *table, const struct pp_tally *part,
			const struct pp_tally *whole, size_t width)
{
	bool gone = table->pair && !table->pair->in_new;

	pp_table_text(table, gone ? GONE : pp_format_share(part, whole).text, width);
	if (table->view->confidence)
		pp_table_text(table, gone ? GONE : pp_format_interval(part, whole).text,
			      INTERVAL_WIDTH);
}

static void diff_cell(struct pp_table *table, size_t class)
{
	double percent =
		pp_change_of_share(&table->pair->changes[class], &table->total_changes[class]);

	if (!table->pair->in_new)
		pp_table_text(table, GONE, DIFF_WIDTH);
	else if (!table->pair->in_old || isinf(percent))
		pp_table_text(table, "+++", DIFF_WIDTH);
	else
		pp_table_text(table, pp_format_difference(percent).text, DIFF_WIDTH);
}

static void location_cell(struct pp_table *table, struct op_location location)
{
	const struct pp_view *view = table->view;

	if (!location.file) {
		pp_table_text(table, "(no location information)", LOCATION_WIDTH);
		return;
	}
	char line[16];

	snprintf(line, sizeof(line), ":%" PRIu32, location.line);
	start_cell(table);
	size_t written = op_print_name(view->out, view->long_names ? location.file
								   : op_base_name(location.file));

	end_cell(table, written + op_print_name(view->out, line), LOCATION_WIDTH);
}

void pp_table_end_row(struct pp_table *table)
{
	fputc('\n', table->view->out);
	table->padding = 0;
}

static void share_headings(struct pp_table *table, const char *heading, size_t width)
{
	pp_table_text(table, heading, width);
	if (table->view->confidence)
		pp_table_text(table, PP_INTERVAL_HEADING, INTERVAL_WIDTH);
}

void pp_table_headings(struct pp_table *table)
{
	const struct pp_view *view = table->view;

	if (view->no_header)
		return;
	if (view->addresses)
		pp_table_text(table, "vma", VMA_WIDTH);
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		if (table->inclusive) {
			pp_table_text(table, "total", SAMPLES_WIDTH);
			share_headings(table, "%", PERCENT_WIDTH);
		}
		pp_table_text(table, table->inclusive ? "self" : "samples", SAMPLES_WIDTH);
		if (view->accumulated)
			pp_table_text(table, "cum. samples", RUNNING_SAMPLES_WIDTH);
		share_headings(table, "%", PERCENT_WIDTH);
		if (view->accumulated)
			share_headings(table, "cum. %", RUNNING_PERCENT_WIDTH);
		if (table->total_changes)
			pp_table_text(table, "diff %", DIFF_WIDTH);
	}
	if (view->locations)
		pp_table_text(table, "linenr info", LOCATION_WIDTH);
	if (table->images)
		pp_table_text(table, "image name", IMAGE_WIDTH);
	if (table->applications)
		pp_table_text(table, "app name", IMAGE_WIDTH);
	pp_table_text(table, "symbol name", 0);
	pp_table_end_row(table);
}

void pp_table_numbers(struct pp_table *table, const struct pp_row *row,
		      const struct pp_tally *whole, struct pp_tally *running, const uint64_t *vma,
		      struct op_location location)
{
	const struct pp_view *view = table->view;
	const struct pp_tally *cells = table->inclusive ? row->cells : pp_row_reach(row);
	char address[24];

	if (vma)
		snprintf(address, sizeof(address), "%0*" PRIx64, table->vma_digits, *vma);
	else
		snprintf(address, sizeof(address), "%-*s", table->vma_digits, "-");
	if (view->addresses)
		pp_table_text(table, address, VMA_WIDTH);
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		if (table->inclusive) {
			pp_table_count(table, row->inclusive[i].count, SAMPLES_WIDTH);
			share_cells(table, &row->inclusive[i], &whole[i], PERCENT_WIDTH);
		}
		pp_table_count(table, cells[i].count, SAMPLES_WIDTH);
		if (view->accumulated && running) {
			if (!table->pair || table->pair->in_new)
				pp_tally_add(&running[i], &cells[i]);
			pp_table_count(table, running[i].count, RUNNING_SAMPLES_WIDTH);
		}
		share_cells(table, &cells[i], &whole[i], PERCENT_WIDTH);
		if (view->accumulated && running)
			share_cells(table, &running[i], &whole[i], RUNNING_PERCENT_WIDTH);
		if (table->pair)
			diff_cell(table, i);
	}
	if (view->locations)
		location_cell(table, location);
}

void pp_table_images(struct pp_table *table, const struct pp_entry *entry)
{
	if (table->images)
		pp_table_text(table, pp_image_name(table->view, entry->image), IMAGE_WIDTH);
	if (table->applications)
		pp_table_text(table, pp_image_name(table->view, entry->application), IMAGE_WIDTH);
}

void pp_table_function(struct pp_table *table, const struct pp_row *row,
		       const struct pp_tally *whole, struct pp_tally *running)
{
	const struct pp_symbol *symbol = pp_row_entry(row)->symbol;
	bool placed = !symbol->inlined && !pp_is_marker(symbol);

	pp_table_numbers(table, row, whole, running, placed ? &symbol->vma : NULL,
			 symbol->location);
	pp_table_images(table, pp_row_entry(row));
}

FILE *pp_table_last_cell(struct pp_table *table)
{
	start_cell(table);
	table->padding = 0;
	return table->view->out;
}

void pp_table_symbol(struct pp_table *table, const struct pp_symbol *symbol)
{
	op_print_name(pp_table_last_cell(table), symbol->name);
	if (symbol->inlined)
		fputs(" (inlined)", table->view->out);
}
