// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>

#include "pp/view/format.h"
#include "pp/view/view.h"

enum width {
	VMA_WIDTH = 9,
	SAMPLES_WIDTH = 9,
	RUNNING_SAMPLES_WIDTH = 14,
	PERCENT_WIDTH = 9,
	RUNNING_PERCENT_WIDTH = 11,
	INTERVAL_WIDTH = PP_INTERVAL_WIDTH + 1,
	LOCATION_WIDTH = 28,
	IMAGE_WIDTH = 25,
};

struct table {
	const struct pp_view *view;
	bool images, applications;
	int vma_digits;
	int padding; /* owed by the last cell, and paid only if another follows */
};

static void start_cell(struct table *table)
{
	fprintf(table->view->out, "%*s", table->padding, "");
}

static void end_cell(struct table *table, size_t written, size_t width)
{
	table->padding = written < width ? (int)(width - written) : 1;
}

static void text_cell(struct table *table, const char *text, size_t width)
{
	start_cell(table);
	end_cell(table, op_print_name(table->view->out, text), width);
}

static void count_cell(struct table *table, uint64_t count, size_t width)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, count);
	text_cell(table, text, width);
}

static void share_cells(struct table *table, const struct pp_tally *part,
			const struct pp_tally *whole, size_t width)
{
	text_cell(table, pp_format_share(part, whole).text, width);
	if (table->view->confidence)
		text_cell(table, pp_format_interval(part, whole).text, INTERVAL_WIDTH);
}

static void location_cell(struct table *table, struct op_location location)
{
	const struct pp_view *view = table->view;

	if (!location.file) {
		text_cell(table, "(no location information)", LOCATION_WIDTH);
		return;
	}
	char line[16];

	snprintf(line, sizeof(line), ":%" PRIu32, location.line);
	start_cell(table);
	size_t written = op_print_name(view->out, view->long_names ? location.file
								   : op_base_name(location.file));

	end_cell(table, written + op_print_name(view->out, line), LOCATION_WIDTH);
}

static void end_row(struct table *table)
{
	fputc('\n', table->view->out);
	table->padding = 0;
}

static void share_headings(struct table *table, const char *heading, size_t width)
{
	text_cell(table, heading, width);
	if (table->view->confidence)
		text_cell(table, PP_INTERVAL_HEADING, INTERVAL_WIDTH);
}

static void print_headings(struct table *table)
{
	const struct pp_view *view = table->view;

	if (view->addresses)
		text_cell(table, "vma", VMA_WIDTH);
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		text_cell(table, "samples", SAMPLES_WIDTH);
		if (view->accumulated)
			text_cell(table, "cum. samples", RUNNING_SAMPLES_WIDTH);
		share_headings(table, "%", PERCENT_WIDTH);
		if (view->accumulated)
			share_headings(table, "cum. %", RUNNING_PERCENT_WIDTH);
	}
	if (view->locations)
		text_cell(table, "linenr info", LOCATION_WIDTH);
	if (table->images)
		text_cell(table, "image name", IMAGE_WIDTH);
	if (table->applications)
		text_cell(table, "app name", IMAGE_WIDTH);
	text_cell(table, "symbol name", 0);
	end_row(table);
}

/* The cells that symbol rows and address rows have in common. */
static void print_numbers(struct table *table, const struct pp_row *row, const struct pp_row *whole,
			  struct pp_tally *running, const uint64_t *vma,
			  struct op_location location)
{
	const struct pp_view *view = table->view;
	char address[24];

	if (vma)
		snprintf(address, sizeof(address), "%0*" PRIx64, table->vma_digits, *vma);
	else
		snprintf(address, sizeof(address), "%-*s", table->vma_digits, "-");
	if (view->addresses)
		text_cell(table, address, VMA_WIDTH);
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		pp_tally_add(&running[i], &row->cells[i]);
		count_cell(table, row->cells[i].count, SAMPLES_WIDTH);
		if (view->accumulated)
			count_cell(table, running[i].count, RUNNING_SAMPLES_WIDTH);
		share_cells(table, &row->cells[i], &whole->cells[i], PERCENT_WIDTH);
		if (view->accumulated)
			share_cells(table, &running[i], &whole->cells[i], RUNNING_PERCENT_WIDTH);
	}
	if (view->locations)
		location_cell(table, location);
}

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(pp_row_entry(a)->vma, pp_row_entry(b)->vma);
}

/* Returns -1 without memory. */
static int print_details(struct table *table, const struct pp_row *symbol)
{
	const struct pp_view *view = table->view;
	const struct pp_row *whole = view->global_percent ? &view->profile->all : symbol;
	OP_GUARD(pp_rows_free) struct pp_rows addresses = { 0 };
	struct pp_tally running[PP_MAX_CLASSES] = { 0 };

	if (pp_row_split(view->profile, symbol, PP_BY_ADDRESS, &addresses))
		return -1;
	op_vec_sort(&addresses, compare_addresses);
	op_vec_each(row, &addresses) {
		const struct pp_entry *entry = pp_row_entry(row);

		table->padding = 2;
		print_numbers(table, row, whole, running, &entry->vma, entry->location);
		end_row(table);
	}
	return 0;
}

static bool a_class_has_several_applications(const struct pp_profile *profile)
{
	const char *seen[PP_MAX_CLASSES] = { 0 };

	op_vec_each(entry, &profile->entries) {
		if (seen[entry->class] && seen[entry->class] != entry->application->name)
			return true;
		seen[entry->class] = entry->application->name;
	}
	return false;
}

static void choose_columns(struct table *table, const struct pp_rows *rows)
{
	table->applications = a_class_has_several_applications(table->view->profile);
	table->vma_digits = 8;
	op_vec_each(row, rows) {
		const struct pp_entry *first = pp_row_entry(row);
		uint64_t highest = table->view->lines ? first->vma : first->symbol->vma;

		if (table->view->details)
			op_vec_each(entry, &row->entries)
				highest = OP_MAX(highest, (*entry)->vma);
		if (highest > UINT32_MAX)
			table->vma_digits = 16;
		table->images |= first->image->name != first->application->name;
	}
}

/* These return -1 without memory. */

static int print_symbol_name(struct table *table, const struct pp_row *row)
{
	const struct pp_symbol *symbol = pp_row_entry(row)->symbol;
	op_auto_map struct op_map others = { 0 };

	op_vec_each(entry, &row->entries)
		if ((*entry)->symbol != symbol && !op_map_put(&others, (uintptr_t)(*entry)->symbol))
			return -1;
	text_cell(table, symbol->name, 0);
	if (symbol->inlined)
		fputs(" (inlined)", table->view->out);
	if (others.len)
		fprintf(table->view->out, " (and %zu more)", others.len);
	end_row(table);
	return 0;
}

static int print_row(struct table *table, const struct pp_row *row, struct pp_tally *running)
{
	const struct pp_view *view = table->view;
	const struct pp_entry *entry = pp_row_entry(row);
	const struct pp_symbol *symbol = entry->symbol;
	const struct pp_row *all = &view->profile->all;

	if (view->lines)
		print_numbers(table, row, all, running, &entry->vma, row->location);
	else
		print_numbers(table, row, all, running, symbol->inlined ? NULL : &symbol->vma,
			      symbol->location);
	if (table->images)
		text_cell(table, pp_image_name(view, entry->image), IMAGE_WIDTH);
	if (table->applications)
		text_cell(table, pp_image_name(view, entry->application), IMAGE_WIDTH);
	return print_symbol_name(table, row) ?: view->details ? print_details(table, row) : 0;
}

static int choose_rows(const struct pp_view *view, struct pp_rows *rows)
{
	enum pp_grouping by = view->lines ? PP_BY_IMAGE_AND_LINE : PP_BY_APPLICATION_AND_SYMBOL;

	if (pp_row_split(view->profile, &view->profile->all, by, rows))
		return -1;
	pp_rows_keep_above(rows, view->profile, view->threshold);
	op_vec_each(row, rows)
		if (view->lines && pp_row_choose_symbol(view->profile, row))
			return -1;
	pp_rows_sort(rows, by, &view->order);
	return 0;
}

int pp_print_symbols(const struct pp_view *view, struct op_error *error)
{
	OP_GUARD(pp_rows_free) struct pp_rows rows = { 0 };
	struct pp_tally running[PP_MAX_CLASSES] = { 0 };
	struct table table = { .view = view };

	if (choose_rows(view, &rows))
		return op_fail_memory(error);
	choose_columns(&table, &rows);
	if (!view->no_header)
		print_headings(&table);
	op_vec_each(row, &rows)
		if (print_row(&table, row, running))
			return op_fail_memory(error);
	return 0;
}
