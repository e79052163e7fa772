// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/rows.h"

#include <string.h>

int pp_row_init(struct pp_row *row, const struct pp_profile *profile)
{
	*row = (struct pp_row){ .cells = calloc(profile->classes.len, sizeof(*row->cells)) };
	return row->cells ? 0 : -1;
}

int pp_row_add(struct pp_row *row, const struct pp_entry *entry)
{
	pp_tally_add(&row->cells[entry->class], &entry->tally);
	return op_vec_push(&row->entries, entry);
}

/* Names and paths are interned, so their addresses can stand for them. */
struct key {
	const void *owner;
	uint64_t part;
};

static struct key key_of(const struct pp_entry *entry, enum pp_grouping by)
{
	switch (by) {
	case PP_BY_APPLICATION:
		return (struct key){ entry->application->name, 0 };
	case PP_BY_IMAGE:
		return (struct key){ entry->image->name, 0 };
	case PP_BY_SYMBOL:
		return (struct key){ entry->symbol, 0 };
	case PP_BY_APPLICATION_AND_SYMBOL:
		return (struct key){ entry->symbol, (uintptr_t)entry->application->name };
	case PP_BY_ADDRESS:
		return (struct key){ entry->image, entry->vma };
	case PP_BY_FILE:
		return (struct key){ entry->location.file, 0 };
	default:
		return (struct key){ entry->location.file, entry->location.line };
	}
}

int pp_row_split(const struct pp_profile *profile, const struct pp_row *whole, enum pp_grouping by,
		 struct pp_rows *parts)
{
	OP_GUARD(op_pool_free) struct op_pool keys = { 0 };

	op_vec_each(entry, &whole->entries) {
		struct key key = key_of(*entry, by);
		uint64_t words[] = { (uintptr_t)key.owner, key.part };
		uint32_t id = op_pool_add(&keys, words, sizeof(words));

		if (!id)
			return -1;
		if (id > parts->len &&
		    (!op_vec_add(parts) || pp_row_init(&parts->at[id - 1], profile)))
			return -1;
		if (pp_row_add(&parts->at[id - 1], *entry))
			return -1;
	}
	return 0;
}

uint64_t pp_row_samples(const struct pp_profile *profile, const struct pp_row *row)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < profile->classes.len; i++)
		samples = op_add_saturated(samples, row->cells[i].count);
	return samples;
}

void pp_rows_keep_above(struct pp_rows *rows, const struct pp_profile *profile, double percent)
{
	size_t kept = 0;

	op_vec_each(row, rows) {
		bool reaches = false;

		for (size_t i = 0; i < profile->classes.len; i++)
			reaches |= pp_percent(row->cells[i].weight, profile->all.cells[i].weight) >=
				   percent;
		if (reaches)
			rows->at[kept++] = *row;
		else
			pp_row_free(row);
	}
	rows->len = kept;
}

struct sorting {
	enum pp_grouping by;
	const struct pp_order *order;
};

static int compare_images(const struct pp_image *a, const struct pp_image *b, bool long_names)
{
	return (long_names ? 0 : strcmp(a->short_name, b->short_name)) ?: strcmp(a->name, b->name);
}

static int compare_symbols(const struct pp_symbol *a, const struct pp_symbol *b,
			   enum pp_sort_key key)
{
	if (key == PP_SORT_SYMBOL)
		return strcmp(a->name, b->name);
	if (key == PP_SORT_VMA)
		return OP_COMPARE(a->vma, b->vma);
	return strcmp(a->location.file ?: "", b->location.file ?: "")
		       ?: OP_COMPARE(a->location.line, b->location.line);
}

static int compare_on(const struct pp_row *left, const struct pp_row *right, enum pp_sort_key key,
		      const struct sorting *sorting)
{
	const struct pp_entry *a = pp_row_entry(left), *b = pp_row_entry(right);
	bool long_names = sorting->order->long_names;

	if (key == PP_SORT_SAMPLE)
		return pp_tally_compare(right->cells, left->cells);
	if (sorting->by == PP_BY_APPLICATION)
		key = PP_SORT_APPLICATION;
	if (sorting->by == PP_BY_IMAGE || key == PP_SORT_IMAGE)
		return compare_images(a->image, b->image, long_names);
	if (key == PP_SORT_APPLICATION)
		return compare_images(a->application, b->application, long_names);
	return compare_symbols(a->symbol, b->symbol, key);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct sorting *sorting = context;
	const struct pp_order *order = sorting->order;
	int result = 0;

	for (size_t i = 0; !result && i < order->count; i++)
		result = compare_on(a, b, order->keys[i], sorting);
	for (enum pp_sort_key key = 0; !result && key < PP_SORT_KEYS; key++)
		result = compare_on(a, b, key, sorting);
	return order->reverse ? OP_COMPARE(0, result) : result;
}

void pp_rows_sort(struct pp_rows *rows, enum pp_grouping by, const struct pp_order *order)
{
	if (rows->len > 1)
		qsort_r(rows->at, rows->len, sizeof(*rows->at), compare_rows,
			&(struct sorting){ by, order });
}

void pp_row_free(struct pp_row *row)
{
	op_vec_free(&row->entries);
	free(row->cells);
	row->cells = NULL;
}

void pp_rows_free(struct pp_rows *rows)
{
	op_vec_each(row, rows)
		pp_row_free(row);
	op_vec_free(rows);
}
