// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/rows.h"

#include <string.h>

int pp_row_init(struct pp_row *row, const struct pp_profile *profile)
{
	*row = (struct pp_row){ .cells = calloc(profile->classes.len, sizeof(*row->cells)) };
	return row->cells ? 0 : -1;
}

int pp_row_init_inclusive(struct pp_row *row, const struct pp_profile *profile)
{
	row->inclusive = calloc(profile->classes.len, sizeof(*row->inclusive));
	return row->inclusive ? 0 : -1;
}

int pp_row_add(struct pp_row *row, const struct pp_entry *entry)
{
	pp_tally_add(&row->cells[entry->class], &entry->tally);
	return op_vec_push(&row->entries, entry);
}

/* Names and paths are interned, so their addresses can stand for them. */
struct key {
	const void *owner, *file;
	uint64_t part, line;
};

static struct key key_of(const struct pp_profile *profile, const struct pp_entry *entry,
			 struct op_location location, enum pp_grouping by)
{
	switch (by) {
	case PP_BY_APPLICATION:
		return (struct key){ .owner = entry->application->name };
	case PP_BY_IMAGE:
		return (struct key){ .owner = entry->image->name };
	case PP_BY_BUILD:
		return (struct key){ .owner = entry->image };
	case PP_BY_SYMBOL:
		return (struct key){ .owner = entry->symbol };
	case PP_BY_APPLICATION_AND_SYMBOL:
		return (struct key){ entry->symbol, .part = (uintptr_t)entry->application->name };
	case PP_BY_APPLICATION_AND_THREAD:
		return (struct key){
			entry->application->name, .part = pp_entry_process(profile, entry)->pid,
			.line = op_catalog_thread(&profile->reader.catalog, entry->place.thread)
					->tid
		};
	case PP_BY_ADDRESS:
		return (struct key){ entry->image, .part = entry->vma };
	case PP_BY_FILE:
		return (struct key){ .file = location.file };
	case PP_BY_LINE:
		return (struct key){ .file = location.file, .line = location.line };
	default:
		return (struct key){ entry->image->name, location.file,
				     (uintptr_t)entry->application->name,
				     location.file ? location.line : 0 };
	}
}

struct splitter {
	const struct pp_profile *profile;
	enum pp_grouping by;
	struct pp_rows *parts;
	struct op_pool keys;
};

static void splitter_free(struct splitter *splitter)
{
	op_pool_free(&splitter->keys);
}

static int place(struct splitter *splitter, const struct pp_entry *entry,
		 struct op_location location)
{
	struct pp_rows *parts = splitter->parts;
	struct key key = key_of(splitter->profile, entry, location, splitter->by);
	uint64_t words[] = { (uintptr_t)key.owner, (uintptr_t)key.file, key.part, key.line };
	uint32_t id = op_pool_add(&splitter->keys, words, sizeof(words));

	if (!id || (id > parts->len &&
		    (!op_vec_add(parts) || pp_row_init(&parts->at[id - 1], splitter->profile))))
		return -1;
	struct pp_row *row = &parts->at[id - 1];

	if (!row->entries.len)
		row->location = location;
	else if (row->entries.at[row->entries.len - 1] == entry)
		return 0;
	return pp_row_add(row, entry);
}

int pp_row_split(const struct pp_profile *profile, const struct pp_row *whole, enum pp_grouping by,
		 struct pp_rows *parts)
{
	OP_GUARD(splitter_free) struct splitter splitter = { profile, by, .parts = parts };

	op_vec_each(entry, &whole->entries)
		if (place(&splitter, *entry, (*entry)->location))
			return -1;
	return 0;
}

int pp_row_split_inclusive(const struct pp_profile *profile, const struct pp_row *whole,
			   enum pp_grouping by, struct pp_rows *parts)
{
	OP_GUARD(splitter_free) struct splitter splitter = { profile, by, .parts = parts };

	op_vec_each(entry, &whole->entries)
		for (const struct pp_frame *frame = (*entry)->frame; frame; frame = frame->outer)
			if (place(&splitter, *entry, frame->location))
				return -1;
	return 0;
}

bool pp_row_own_cells(const struct pp_profile *profile, const struct pp_row *row,
		      enum pp_grouping by, struct pp_tally *cells)
{
	bool any = false;

	memset(cells, 0, profile->classes.len * sizeof(*cells));
	op_vec_each(entry, &row->entries) {
		struct op_location location = (*entry)->location;

		if (location.file != row->location.file ||
		    (by == PP_BY_LINE && location.line != row->location.line))
			continue;
		pp_tally_add(&cells[(*entry)->class], &(*entry)->tally);
		any |= (*entry)->tally.count != 0;
	}
	return any;
}

int pp_row_choose_symbol(const struct pp_profile *profile, struct pp_row *row)
{
	OP_GUARD(pp_rows_free) struct pp_rows parts = { 0 };
	const struct pp_entry *first = pp_row_entry(row);

	if (pp_row_split(profile, row, PP_BY_SYMBOL, &parts))
		return -1;
	pp_rows_sort(&parts, PP_BY_SYMBOL, &(struct pp_order){ 0 });
	op_vec_each(entry, &row->entries) {
		if (!parts.at || *entry != pp_row_entry(parts.at))
			continue;
		row->entries.at[0] = *entry;
		*entry = first;
		break;
	}
	return 0;
}

void pp_rows_add(const struct pp_profile *profile, const struct pp_row *rows, size_t count,
		 struct pp_tally *sum)
{
	for (size_t row = 0; row < count; row++)
		for (size_t i = 0; i < profile->classes.len; i++)
			pp_tally_add(&sum[i], &rows[row].cells[i]);
}

uint64_t pp_row_samples(const struct pp_profile *profile, const struct pp_row *row)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < profile->classes.len; i++)
		samples = op_add_saturated(samples, row->cells[i].count);
	return samples;
}

bool pp_row_reaches(const struct pp_profile *profile, const struct pp_row *row,
		    const struct pp_tally *whole, double percent)
{
	for (size_t i = 0; i < profile->classes.len; i++)
		if (pp_percent(pp_row_reach(row)[i].weight, whole[i].weight) >= percent)
			return true;
	return false;
}

void pp_rows_keep_reaching(struct pp_rows *rows, const struct pp_profile *profile,
			   const struct pp_tally *whole, double percent)
{
	size_t kept = 0;

	op_vec_each(row, rows) {
		if (pp_row_reaches(profile, row, whole, percent))
			rows->at[kept++] = *row;
		else
			pp_row_free(row);
	}
	rows->len = kept;
}

void pp_rows_keep_above(struct pp_rows *rows, const struct pp_profile *profile, double percent)
{
	pp_rows_keep_reaching(rows, profile, pp_row_reach(&profile->all), percent);
}

struct sorting {
	enum pp_grouping by;
	const struct pp_order *order;
};

static int compare_images(const struct pp_image *a, const struct pp_image *b, bool long_names)
{
	return (long_names ? 0 : strcmp(a->short_name, b->short_name)) ?: strcmp(a->name, b->name);
}

static int compare_locations(struct op_location a, struct op_location b)
{
	return strcmp(a.file ?: "", b.file ?: "") ?: OP_COMPARE(a.line, b.line);
}

static int compare_symbols(const struct pp_symbol *a, const struct pp_symbol *b,
			   enum pp_sort_key key)
{
	if (key == PP_SORT_SYMBOL)
		return strcmp(a->name, b->name) ?: OP_COMPARE(a->inlined, b->inlined);
	if (key == PP_SORT_VMA)
		return OP_COMPARE(a->vma, b->vma);
	return compare_locations(a->location, b->location);
}

static int compare_on(const struct pp_row *left, const struct pp_row *right, enum pp_sort_key key,
		      const struct sorting *sorting)
{
	const struct pp_entry *a = pp_row_entry(left), *b = pp_row_entry(right);
	bool long_names = sorting->order->long_names;

	if (key == PP_SORT_SAMPLE)
		return pp_tally_compare(pp_row_reach(right), pp_row_reach(left));
	if (sorting->by == PP_BY_APPLICATION)
		key = PP_SORT_APPLICATION;
	if (sorting->by == PP_BY_IMAGE || sorting->by == PP_BY_BUILD || key == PP_SORT_IMAGE)
		return compare_images(a->image, b->image, long_names);
	if (key == PP_SORT_APPLICATION)
		return compare_images(a->application, b->application, long_names);
	if (sorting->by != PP_BY_IMAGE_AND_LINE || key == PP_SORT_SYMBOL)
		return compare_symbols(a->symbol, b->symbol, key);
	return key == PP_SORT_VMA ? OP_COMPARE(a->vma, b->vma)
				  : compare_locations(left->location, right->location);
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

int pp_row_compare(const struct pp_row *a, const struct pp_row *b, enum pp_grouping by,
		   const struct pp_order *order)
{
	return compare_rows(a, b, &(struct sorting){ by, order });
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
	free(row->inclusive);
	row->cells = row->inclusive = NULL;
}

void pp_rows_free(struct pp_rows *rows)
{
	op_vec_each(row, rows)
		pp_row_free(row);
	op_vec_free(rows);
}
