// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Views get their numbers by splitting profile->all into rows, and those into smaller ones. So the
 * rows of any view add up to the same totals.
 */
#pragma once

#include "pp/model/profile.h"

struct pp_rows {
	struct pp_row *at;
	size_t len, cap;
};

/* What the entries of a row have in common. */
enum pp_grouping {
	PP_BY_APPLICATION,
	PP_BY_IMAGE,
	PP_BY_BUILD, /* keeps the builds of one path apart */
	PP_BY_SYMBOL,
	PP_BY_APPLICATION_AND_SYMBOL,
	PP_BY_APPLICATION_AND_THREAD,
	PP_BY_ADDRESS,
	PP_BY_FILE,
	PP_BY_LINE,
	PP_BY_IMAGE_AND_LINE, /* and by application */
};

enum pp_sort_key {
	PP_SORT_SAMPLE,
	PP_SORT_IMAGE,
	PP_SORT_APPLICATION,
	PP_SORT_SYMBOL,
	PP_SORT_DEBUG,
	PP_SORT_VMA,
	PP_SORT_KEYS
};

/* Ties go to the keys that are not listed, in the order above. */
struct pp_order {
	enum pp_sort_key keys[PP_SORT_KEYS];
	size_t count;
	bool reverse;
	bool long_names; /* compare whole paths first */
};

/* These return -1 without memory. */
int pp_row_init(struct pp_row *row, const struct pp_profile *profile);
int pp_row_init_inclusive(struct pp_row *row, const struct pp_profile *profile);
int pp_row_add(struct pp_row *row, const struct pp_entry *entry);
/* The new rows keep the order of the entries, which from PP_DEPTH_SYMBOLS on is by address. */
int pp_row_split(const struct pp_profile *profile, const struct pp_row *whole, enum pp_grouping by,
		 struct pp_rows *parts);
/*
 * By file or by line, with an entry in the row of each of its frames, but only once in any row. So
 * these rows overlap; pp_row_own_cells() gives the parts that add up.
 */
int pp_row_split_inclusive(const struct pp_profile *profile, const struct pp_row *whole,
			   enum pp_grouping by, struct pp_rows *parts);
/* Makes an entry of the row's heaviest symbol stand for it. */
int pp_row_choose_symbol(const struct pp_profile *profile, struct pp_row *row);

/* Stands for all of the row's entries in whatever they have in common. */
static inline const struct pp_entry *pp_row_entry(const struct pp_row *row)
{
	return row->entries.at[0];
}

/* The cells by which a row is ordered and held against a threshold. */
static inline const struct pp_tally *pp_row_reach(const struct pp_row *row)
{
	return row->inclusive ?: row->cells;
}

/* Adds the cells of so many rows to `sum`. */
void pp_rows_add(const struct pp_profile *profile, const struct pp_row *rows, size_t count,
		 struct pp_tally *sum);
/* Over all classes. */
uint64_t pp_row_samples(const struct pp_profile *profile, const struct pp_row *row);
/* The sums of those entries that pp_row_split() would have put in the row. False if none. */
bool pp_row_own_cells(const struct pp_profile *profile, const struct pp_row *row,
		      enum pp_grouping by, struct pp_tally *cells);
/* Whether the row holds that percentage of `whole` in any class. */
bool pp_row_reaches(const struct pp_profile *profile, const struct pp_row *row,
		    const struct pp_tally *whole, double percent);
/* Drops the rows that do not. */
void pp_rows_keep_reaching(struct pp_rows *rows, const struct pp_profile *profile,
			   const struct pp_tally *whole, double percent);
/* Drops the rows that hold less than `percent` of every class. */
void pp_rows_keep_above(struct pp_rows *rows, const struct pp_profile *profile, double percent);
/* For rows by application, image, symbol, or image and line, which `by` must tell. */
void pp_rows_sort(struct pp_rows *rows, enum pp_grouping by, const struct pp_order *order);
int pp_row_compare(const struct pp_row *a, const struct pp_row *b, enum pp_grouping by,
		   const struct pp_order *order);

void pp_row_free(struct pp_row *row);
void pp_rows_free(struct pp_rows *rows);
