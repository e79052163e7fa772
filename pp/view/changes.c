// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/changes.h"

#include <inttypes.h>
#include <math.h>

#include "libop/base/clock.h"
#include "pp/view/format.h"
#include "pp/view/sheet.h"
#include "pp/view/table.h"

#define TOTAL "(total)"

enum {
	SAMPLES_WIDTH = 9,
	CHANGE_WIDTH = 13,
	PERCENT_WIDTH = 10,
	VERDICT_WIDTH = 9,
	IMAGE_WIDTH = 25,
	MAX_FAILURES_NAMED = 10,
	/* With fewer in all, not even a change of 30% in the whole is sure to be seen. */
	FEW_SAMPLES = 300,
};

static double difference(const struct pp_change *change)
{
	return (double)change->new.weight - (double)change->old.weight;
}

static int compare_pairs(const void *left, const void *right, void *order)
{
	const struct pp_pair *a = left, *b = right;

	return pp_row_compare(&a->row, &b->row, PP_BY_APPLICATION_AND_SYMBOL, order);
}

static int compare_sizes(const void *left, const void *right, void *context)
{
	const struct pp_pair *a = left, *b = right;
	const struct pp_order *order = context;
	int result = OP_COMPARE(fabs(difference(b->changes)), fabs(difference(a->changes)));

	return (order->reverse ? -result : result) ?: compare_pairs(a, b, context);
}

static void sort_pairs(const struct pp_view *view, struct pp_comparison *comparison, bool by_size)
{
	if (comparison->pairs.len > 1)
		qsort_r(comparison->pairs.at, comparison->pairs.len, sizeof(struct pp_pair),
			by_size ? compare_sizes : compare_pairs, (void *)&view->order);
}

static bool share_changes_enough(const struct pp_view *view, const struct pp_comparison *comparison,
				 const struct pp_pair *pair)
{
	for (size_t i = 0; i < view->profile->classes.len; i++)
		if (fabs(pp_change_of_share(&pair->changes[i], &comparison->total[i])) >=
		    view->threshold)
			return true;
	return false;
}

void pp_print_differential(const struct pp_view *view, struct pp_comparison *comparison)
{
	struct pp_tally running[PP_MAX_CLASSES] = { 0 };
	struct pp_table table = pp_table_for(view);

	sort_pairs(view, comparison, false);
	table.total_changes = comparison->total;
	op_vec_each(pair, &comparison->pairs)
		if (share_changes_enough(view, comparison, pair))
			pp_table_fit(&table, pp_row_entry(&pair->row));
	pp_table_headings(&table);
	op_vec_each(pair, &comparison->pairs) {
		if (!share_changes_enough(view, comparison, pair))
			continue;
		if (view->sheet) {
			struct pp_record record = pp_record_of("symbol", &pair->row, NULL);

			record.changes = pair->changes;
			pp_sheet_add(view->sheet, record);
			continue;
		}
		table.pair = pair;
		pp_table_function(&table, &pair->row, view->profile->all.cells, running);
		pp_table_symbol(&table, pp_row_entry(&pair->row)->symbol);
		pp_table_end_row(&table);
	}
}

static bool is_time(const struct pp_class *class)
{
	return class->event->flags & OP_EVENT_NANOSECONDS;
}

static struct pp_number format_difference(const struct pp_change *change,
					  const struct pp_class *class)
{
	struct pp_number number;

	if (is_time(class))
		snprintf(number.text, sizeof(number.text), "%+.1f",
			 difference(change) / (double)OP_MILLISECOND);
	else
		snprintf(number.text, sizeof(number.text), "%+.0f", difference(change));
	return number;
}

static struct pp_number format_growth(const struct pp_change *change)
{
	struct pp_number number = { "new" };

	if (isfinite(pp_change_percent(change)))
		snprintf(number.text, sizeof(number.text), "%+.1f", pp_change_percent(change));
	return number;
}

static void print_headings(struct pp_table *table)
{
	if (table->view->no_header)
		return;
	op_vec_each(class, &table->view->profile->classes) {
		pp_table_text(table, "old", SAMPLES_WIDTH);
		pp_table_text(table, "new", SAMPLES_WIDTH);
		pp_table_text(table, is_time(class) ? "change ms" : "change", CHANGE_WIDTH);
		pp_table_text(table, "change %", PERCENT_WIDTH);
		pp_table_text(table, "verdict", VERDICT_WIDTH);
	}
	pp_table_text(table, "image name", IMAGE_WIDTH);
	pp_table_text(table, "symbol name", 0);
	pp_table_end_row(table);
}

/* Without a pair, the row is the total. */
static void print_changes(struct pp_table *table, const struct pp_change *changes,
			  const struct pp_pair *pair)
{
	const struct pp_view *view = table->view;
	const struct pp_image *image = pair ? pp_row_entry(&pair->row)->image : NULL;

	if (view->sheet) {
		pp_sheet_add(view->sheet,
			     (struct pp_record){ pair ? "symbol" : "total", .image = image,
						 .symbol = pair ? pair->name : NULL,
						 .changes = changes });
		return;
	}
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		const struct pp_change *change = &changes[i];

		pp_table_count(table, change->old.count, SAMPLES_WIDTH);
		pp_table_count(table, change->new.count, SAMPLES_WIDTH);
		pp_table_text(table, format_difference(change, &view->profile->classes.at[i]).text,
			      CHANGE_WIDTH);
		pp_table_text(table, format_growth(change).text, PERCENT_WIDTH);
		pp_table_text(table, pp_verdict_name(change->verdict), VERDICT_WIDTH);
	}
	pp_table_text(table, image ? pp_image_name(view, image) : "-", IMAGE_WIDTH);
	pp_table_text(table, pair ? pair->name : TOTAL, 0);
	pp_table_end_row(table);
}

void pp_print_changes(const struct pp_view *view, struct pp_comparison *comparison)
{
	struct pp_table table = { .view = view };

	sort_pairs(view, comparison, !view->order.count);
	print_headings(&table);
	print_changes(&table, comparison->total, NULL);
	op_vec_each(pair, &comparison->pairs) {
		bool shown = false;

		for (size_t i = 0; i < view->profile->classes.len; i++)
			shown |= pp_change_reaches(&pair->changes[i], &comparison->total[i],
						   view->threshold);
		if (shown)
			print_changes(&table, pair->changes, pair);
	}
}

static void state_failures(const struct pp_profile *profile, const struct pp_change *changes,
			   const char *name, size_t *failures)
{
	for (size_t i = 0; i < profile->classes.len; i++) {
		const struct pp_class *class = &profile->classes.at[i];
		const struct pp_change *change = &changes[i];

		if (change->fails && ++*failures <= MAX_FAILURES_NAMED)
			op_warn("regression: %s: %s %s (%s%s)", name,
				format_difference(change, class).text,
				is_time(class) ? "ms" : class->event->name,
				format_growth(change).text, change->old.weight ? "%" : "");
	}
}

/* What has grown by more than is allowed, and yet does not fail. */
static void state_exempt(const struct pp_comparison *comparison, const struct pp_gate *gate)
{
	size_t small = 0, drifting = 0;

	op_vec_each(pair, &comparison->pairs) {
		for (size_t i = 0; i < comparison->new->classes.len; i++) {
			const struct pp_change *change = &pair->changes[i];

			if (pp_change_percent(change) <= gate->allowed)
				continue;
			if (pp_change_reaches(change, &comparison->total[i], gate->threshold))
				drifting += change->verdict == PP_VERDICT_DRIFT;
			else
				small += change->verdict == PP_VERDICT_SLOWER;
		}
	}
	if (small)
		op_warn("note: the gate ignores %zu slower %s under %g%% of the total. -t sets "
			"that "
			"limit.",
			small, small == 1 ? "symbol" : "symbols", gate->threshold);
	if (drifting)
		op_warn("note: %zu %s by more than %g%%, but a slower machine could explain that. "
			"If this one is steady, lower --drift.",
			drifting, drifting == 1 ? "symbol grew" : "symbols grew", gate->allowed);
}

bool pp_state_gate(const struct pp_comparison *comparison, const struct pp_gate *gate)
{
	uint64_t fewest = UINT64_MAX;
	size_t failures = 0;

	state_exempt(comparison, gate);
	op_vec_each(pair, &comparison->pairs)
		state_failures(comparison->new, pair->changes, pair->name, &failures);
	state_failures(comparison->new, comparison->total, TOTAL, &failures);
	if (failures) {
		op_warn("FAILED: %zu %s by more than %g%%, beyond noise and drift.", failures,
			failures == 1 ? "row grew" : "rows grew", gate->allowed);
		return false;
	}
	for (size_t i = 0; i < comparison->new->classes.len; i++)
		fewest = OP_MIN(fewest, OP_MIN(comparison->total[i].old.count,
					       comparison->total[i].new.count));
	if (fewest < FEW_SAMPLES)
		op_warn("warning: with only %" PRIu64 " samples, a large regression can pass. Run "
			"for longer, or sample more often.",
			fewest);
	op_warn("passed: nothing grew by more than %g%%, beyond noise and drift.", gate->allowed);
	return true;
}
