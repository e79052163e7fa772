// SPDX-License-Identifier: GPL-2.0-or-later
/* OProfile's table of symbols, cell by cell, for every view that has a symbol in each row. */
#pragma once

#include "pp/model/changes.h"
#include "pp/view/view.h"

struct pp_table {
	const struct pp_view *view;
	bool images, applications;
	bool inclusive; /* rows show their inclusive cells, and then their own */
	const struct pp_change *total_changes; /* for a column of differences, */
	const struct pp_pair *pair;	       /* and those of the next row */
	int vma_digits;
	int padding;		 /* owed by the last cell, and paid only if another follows */
	const char *application; /* the first that was fitted */
};

struct pp_table pp_table_for(const struct pp_view *view);
/* Adds the columns that one of stacks->functions needs. */
void pp_table_fit(struct pp_table *table, const struct pp_entry *function);
/* Unless the view has no header. */
void pp_table_headings(struct pp_table *table);

void pp_table_text(struct pp_table *table, const char *text, size_t width);
void pp_table_count(struct pp_table *table, uint64_t count, size_t width);
/*
 * The cells up to the location. `whole` and `running` have one cell for each class; the second is
 * needed only for running totals. Without `vma`, there is a dash.
 */
void pp_table_numbers(struct pp_table *table, const struct pp_row *row,
		      const struct pp_tally *whole, struct pp_tally *running, const uint64_t *vma,
		      struct op_location location);
void pp_table_images(struct pp_table *table, const struct pp_entry *entry);
/* Both of those, for a row that stands for a symbol. */
void pp_table_function(struct pp_table *table, const struct pp_row *row,
		       const struct pp_tally *whole, struct pp_tally *running);
/* Begins the cell of the name, if it has not begun, and returns the stream. */
FILE *pp_table_last_cell(struct pp_table *table);
void pp_table_symbol(struct pp_table *table, const struct pp_symbol *symbol);
void pp_table_end_row(struct pp_table *table);
