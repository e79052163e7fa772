// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/sheet.h"
#include "pp/view/table.h"

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(pp_row_entry(a)->vma, pp_row_entry(b)->vma);
}

/* Returns -1 without memory. */
static int print_details(struct pp_table *table, const struct pp_row *symbol)
{
	const struct pp_view *view = table->view;
	const struct pp_row *whole = view->global_percent ? &view->profile->all : symbol;
	OP_GUARD(pp_rows_free) struct pp_rows addresses = { 0 };
	struct pp_tally running[PP_MAX_CLASSES] = { 0 };
	size_t parent = view->sheet ? view->sheet->rows : 0;

	if (pp_row_split(view->profile, symbol, PP_BY_ADDRESS, &addresses))
		return -1;
	op_vec_sort(&addresses, compare_addresses);
	op_vec_each(row, &addresses) {
		const struct pp_entry *entry = pp_row_entry(row);

		if (view->sheet) {
			struct pp_record record = pp_record_of("address", row, whole->cells);

			record.parent = parent;
			record.address = &entry->vma;
			record.location = entry->location;
			pp_sheet_add(view->sheet, record);
			continue;
		}
		table->padding = 2;
		pp_table_numbers(table, row, whole->cells, running, &entry->vma, entry->location);
		pp_table_end_row(table);
	}
	return 0;
}

static void choose_columns(struct pp_table *table, const struct pp_rows *rows)
{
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

static int print_symbol_name(struct pp_table *table, const struct pp_row *row)
{
	const struct pp_symbol *symbol = pp_row_entry(row)->symbol;
	op_auto_map struct op_map others = { 0 };

	op_vec_each(entry, &row->entries)
		if ((*entry)->symbol != symbol && !op_map_put(&others, (uintptr_t)(*entry)->symbol))
			return -1;
	pp_table_symbol(table, symbol);
	if (others.len)
		fprintf(table->view->out, " (and %zu more)", others.len);
	pp_table_end_row(table);
	return 0;
}

static int print_row(struct pp_table *table, const struct pp_row *row, struct pp_tally *running)
{
	const struct pp_view *view = table->view;
	const struct pp_entry *entry = pp_row_entry(row);
	const struct pp_tally *all = view->profile->all.cells;

	if (view->sheet) {
		struct pp_record record = pp_record_of(view->lines ? "line" : "symbol", row, all);

		if (view->lines) {
			record.address = &entry->vma;
			record.location = row->location;
		}
		pp_sheet_add(view->sheet, record);
		return 0;
	}
	if (view->lines) {
		pp_table_numbers(table, row, all, running, &entry->vma, row->location);
		pp_table_images(table, entry);
	} else {
		pp_table_function(table, row, all, running);
	}
	return print_symbol_name(table, row);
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
	struct pp_table table = pp_table_for(view);

	if (choose_rows(view, &rows))
		return op_fail_memory(error);
	choose_columns(&table, &rows);
	pp_table_headings(&table);
	op_vec_each(row, &rows)
		if (print_row(&table, row, running) ||
		    (view->details && print_details(&table, row)))
			return op_fail_memory(error);
	return 0;
}
