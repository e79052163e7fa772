// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Times are rounded down to ticks of a power of ten. The viewer selects whole ticks, so its sums
 * are those of a time: term.
 */
#include <string.h>

#include "pp/html/report.h"

enum {
	MIN_TICK = 1000,
	MAX_TICKS = 100000,
	/* Ticks grow while there are more rows than this, as long as there are enough ticks. */
	MAX_ROWS = 1500000,
	ENOUGH_TICKS = 200,
};

/* The samples of one trace in one tick. */
struct row {
	uint32_t trace;
	uint64_t count, weight;
};

struct tick {
	size_t end;    /* of its moments, and later of its rows */
	uint64_t span; /* of its longest bin, in nanoseconds */
};

struct sorter {
	struct pp_html *html;
	const struct pp_traces *traces;
	uint64_t last;		   /* time */
	OP_VEC(struct tick) ticks; /* the first is for samples without a time */
	OP_VEC(struct row) rows;
	struct op_buf column;
	FILE *out;
};

static void sorter_free(struct sorter *sorter)
{
	op_vec_free(&sorter->ticks);
	op_vec_free(&sorter->rows);
	op_buf_free(&sorter->column);
}

static bool is_selected(const struct sorter *sorter, const struct pp_moment *moment)
{
	return sorter->traces->all.at[moment->trace].node;
}

static void find_extent(struct sorter *sorter)
{
	const struct op_recording *recording = sorter->html->profile->recording;
	uint64_t first = UINT64_MAX;

	op_vec_each(moment, &sorter->traces->moments) {
		if (!moment->time || !is_selected(sorter, moment))
			continue;
		first = OP_MIN(first, moment->time);
		sorter->last = OP_MAX(sorter->last, op_add_saturated(moment->time, moment->span));
	}
	if (!sorter->last)
		return;
	uint64_t start = recording && recording->start_time ? recording->start_time : first;
	struct pp_html *html = sorter->html;

	start = OP_MIN(start, first);
	while ((sorter->last - first) / html->tick >= MAX_TICKS)
		html->tick *= 10;
	html->start = start;
	html->origin = first;
}

/* A bin counts at its middle, as it does for time:. */
static size_t tick_of(const struct pp_html *html, const struct pp_moment *moment)
{
	if (!moment->time)
		return 0;
	return 1 + (op_add_saturated(moment->time, moment->span / 2) - html->origin) / html->tick;
}

/* The functions from here on return -1 without memory. */

/* Fills `order` with the indices of the selected moments, by tick. */
static int sort_moments(struct sorter *sorter, size_t *order)
{
	struct pp_html *html = sorter->html;
	size_t before = 0;

	html->origin -= (html->origin - html->start) % html->tick;
	sorter->ticks.len = 0;
	struct tick *ticks = op_vec_extend(
		&sorter->ticks, sorter->last ? 2 + (sorter->last - html->origin) / html->tick : 1);

	if (!ticks)
		return -1;
	op_vec_each(moment, &sorter->traces->moments) {
		if (!is_selected(sorter, moment))
			continue;
		struct tick *tick = &ticks[tick_of(html, moment)];

		tick->end++;
		tick->span = OP_MAX(tick->span, moment->span);
	}
	op_vec_each(tick, &sorter->ticks) {
		size_t count = tick->end;

		tick->end = before;
		before += count;
	}
	op_vec_each(moment, &sorter->traces->moments)
		if (is_selected(sorter, moment))
			order[ticks[tick_of(html, moment)].end++] =
				(size_t)(moment - sorter->traces->moments.at);
	return 0;
}

static int make_rows(struct sorter *sorter)
{
	op_auto_free size_t *order = calloc(sorter->traces->moments.len + 1, sizeof(*order));
	/* By trace: 1 more than the index of its newest row. */
	op_auto_free size_t *newest = calloc(sorter->traces->all.len + 1, sizeof(*newest));
	size_t next = 0;

	sorter->rows.len = 0;
	if (!order || !newest || sort_moments(sorter, order))
		return -1;
	op_vec_each(tick, &sorter->ticks) {
		for (size_t first = sorter->rows.len; next < tick->end; next++) {
			const struct pp_moment *moment = &sorter->traces->moments.at[order[next]];

			if (newest[moment->trace] <= first) {
				if (!op_vec_add(&sorter->rows))
					return -1;
				newest[moment->trace] = sorter->rows.len;
			}
			struct row *row = &sorter->rows.at[newest[moment->trace] - 1];

			row->trace = moment->trace;
			row->count = op_add_saturated(row->count, moment->count);
			row->weight = op_add_saturated(row->weight, moment->weight);
		}
		tick->end = sorter->rows.len;
	}
	return 0;
}

static int flush(struct op_buf *column, FILE *out)
{
	if (column->len)
		fwrite(column->data, 1, column->len, out);
	column->len = 0;
	return column->failed ? -1 : 0;
}

static int write_tree(struct sorter *sorter)
{
	const struct pp_html *html = sorter->html;
	const struct pp_tree *tree = &html->profile->stacks->tree;
	struct op_buf *column = &sorter->column;
	op_auto_buf struct op_buf labels = { 0 };
	uint32_t depth = 0;

	op_buf_varint(column, html->calls.len);
	op_vec_each(call, &html->calls)
		op_buf_varint(column, html->function_numbers[(*call)->function] - 1);
	op_buf_varint(column, html->nodes);
	for (uint32_t rank = 1; rank < tree->nodes.len; rank++) {
		const struct pp_node *node = pp_tree_at(tree, rank);

		if (!html->node_numbers[tree->ranked[rank]])
			continue;
		op_buf_varint(column, depth + 1 - node->depth);
		op_buf_varint(&labels, html->call_numbers[node->label] - 1);
		depth = node->depth;
	}
	return flush(column, sorter->out) ?: flush(&labels, sorter->out);
}

static int write_ticks(struct sorter *sorter)
{
	size_t before = 0;

	op_buf_varint(&sorter->column, sorter->ticks.len);
	op_vec_each(tick, &sorter->ticks) {
		op_buf_varint(&sorter->column, tick->end - before);
		before = tick->end;
	}
	op_vec_each(tick, &sorter->ticks)
		op_buf_varint(&sorter->column, tick->span / sorter->html->tick);
	return flush(&sorter->column, sorter->out);
}

/* What the rows of one trace have in common. */
struct brief {
	uint32_t node, lane;
	uint64_t period;
};

static int make_briefs(struct pp_html *html, struct brief *briefs)
{
	const struct pp_profile *profile = html->profile;

	op_vec_each(trace, &profile->traces.all) {
		if (!trace->node || trace->arc)
			continue;
		const struct pp_entry *entry = trace->entry;
		struct pp_lane lane = { entry->class, entry->place.thread, entry->place.cpu,
					entry->place.state };
		uint32_t id = op_pool_add(&html->lanes, &lane, sizeof(lane));

		if (!id)
			return -1;
		briefs[trace - profile->traces.all.at] =
			(struct brief){ html->node_numbers[trace->node], id - 1,
					profile->classes.at[entry->class].event->period };
	}
	return 0;
}

/* A column of zeros is left out. */
static void write_optional(const struct op_buf *column, bool needed, FILE *out)
{
	fputc(needed, out);
	if (needed)
		fwrite(column->data, 1, column->len, out);
}

/* Rows name their nodes through leaves, which are fewer, and in which the hot ones come first. */
static int write_rows(struct sorter *sorter)
{
	op_auto_free struct brief *briefs = calloc(sorter->traces->all.len + 1, sizeof(*briefs));
	op_auto_free uint32_t *leaf_of = calloc(sorter->html->nodes, sizeof(*leaf_of));
	op_auto_buf struct op_buf nodes = { 0 }, leaves = { 0 }, lanes = { 0 };
	op_auto_buf struct op_buf counts = { 0 }, weights = { 0 };
	uint32_t leaf_count = 0;
	bool any_count = false, any_weight = false;

	if (!briefs || !leaf_of || make_briefs(sorter->html, briefs))
		return -1;
	op_vec_each(row, &sorter->rows) {
		const struct brief *brief = &briefs[row->trace];
		uint64_t usual;
		bool is_usual = !__builtin_mul_overflow(row->count, brief->period, &usual) &&
				usual == row->weight;

		if (!leaf_of[brief->node]) {
			leaf_of[brief->node] = ++leaf_count;
			op_buf_varint(&nodes, brief->node);
		}
		op_buf_varint(&leaves, leaf_of[brief->node] - 1);
		op_buf_varint(&lanes, brief->lane);
		op_buf_varint(&counts, row->count - 1);
		op_buf_varint(&weights, is_usual ? 0 : op_add_saturated(row->weight, 1));
		any_count |= row->count > 1;
		any_weight |= !is_usual;
	}
	op_buf_varint(&sorter->column, leaf_count);
	if (flush(&sorter->column, sorter->out) || flush(&nodes, sorter->out) ||
	    flush(&leaves, sorter->out) || flush(&lanes, sorter->out) || counts.failed ||
	    weights.failed)
		return -1;
	write_optional(&counts, any_count, sorter->out);
	write_optional(&weights, any_weight, sorter->out);
	return 0;
}

int pp_html_write_samples(struct pp_html *html, FILE *out)
{
	OP_GUARD(sorter_free) struct sorter sorter = { html, &html->profile->traces, .out = out };

	html->tick = MIN_TICK;
	find_extent(&sorter);
	for (;; html->tick *= 10) {
		if (make_rows(&sorter))
			return -1;
		if (sorter.rows.len <= MAX_ROWS || sorter.ticks.len / 10 < ENOUGH_TICKS)
			break;
	}
	return write_tree(&sorter) ?: write_ticks(&sorter) ?: write_rows(&sorter);
}
