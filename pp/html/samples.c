// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Times are rounded down to ticks of a power of ten. The viewer selects whole ticks, so its sums
 * are those of a time: term.
 */
#include <string.h>

#include "pp/html/report.h"
#include "pp/model/waits.h"

enum {
	MIN_TICK = 1000,
	MAX_TICKS = 100000,
	/* Ticks grow while there are more rows than this, as long as there are enough ticks. */
	MAX_ROWS = 1500000,
	ENOUGH_TICKS = 200,
	MAX_PIECES = 4 * MAX_ROWS, /* that waits may add, before rows are merged */
};

/* The samples of one trace in one tick. */
struct row {
	uint32_t trace, tick;
	uint64_t count, weight;
};

struct tick {
	size_t end;    /* of its rows */
	uint64_t span; /* of its longest bin, in nanoseconds */
};

struct sorter {
	struct pp_html *html;
	const struct pp_traces *traces;
	uint64_t last;		   /* time */
	OP_VEC(struct tick) ticks; /* the first is for samples without a time */
	OP_VEC(struct row) rows;
	struct op_buf column;
	FILE *out, *rows_out;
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

/* False if it is no wait. */
static bool as_wait(const struct sorter *sorter, const struct pp_moment *moment,
		    struct op_sample *wait)
{
	if (moment->count < 2)
		return false;
	*wait = (struct op_sample){ sorter->traces->all.at[moment->trace].entry->place,
				    moment->time, moment->count, moment->weight };
	return pp_is_wait(wait, moment->span);
}

static uint64_t last_time(const struct sorter *sorter, const struct pp_moment *moment)
{
	struct op_sample wait;

	return as_wait(sorter, moment, &wait) ? pp_wait_time(&wait, wait.count - 1)
					      : op_add_saturated(moment->time, moment->span);
}

/* At most this many more rows come of the waits. */
static uint64_t count_pieces(const struct sorter *sorter)
{
	struct op_sample wait;
	uint64_t pieces = 0;

	op_vec_each(moment, &sorter->traces->moments)
		if (is_selected(sorter, moment) && as_wait(sorter, moment, &wait))
			pieces += OP_MIN(wait.count, (last_time(sorter, moment) - wait.time) /
							     sorter->html->tick);
	return pieces;
}

static void find_extent(struct sorter *sorter)
{
	const struct op_recording *recording = sorter->html->profile->recording;
	uint64_t first = UINT64_MAX;

	op_vec_each(moment, &sorter->traces->moments) {
		if (!moment->time || !is_selected(sorter, moment))
			continue;
		first = OP_MIN(first, moment->time);
		sorter->last = OP_MAX(sorter->last, last_time(sorter, moment));
	}
	if (!sorter->last)
		return;
	uint64_t start = recording && recording->start_time ? recording->start_time : first;
	struct pp_html *html = sorter->html;

	start = OP_MIN(start, first);
	while ((sorter->last - first) / html->tick >= MAX_TICKS ||
	       (html->tick < UINT64_MAX / 10 && count_pieces(sorter) > MAX_PIECES))
		html->tick *= 10;
	html->start = start;
	html->origin = first;
}

static uint32_t tick_of(const struct pp_html *html, uint64_t time)
{
	return time ? 1 + (uint32_t)((time - html->origin) / html->tick) : 0;
}

/* Without `rows` it only counts them in their ticks; then it puts each at its tick's end. */
static void deal(struct sorter *sorter, struct row *rows, struct row row)
{
	size_t place = sorter->ticks.at[row.tick].end++;

	if (rows)
		rows[place] = row;
}

static void deal_wait(struct sorter *sorter, struct row *rows, uint32_t trace,
		      const struct op_sample *wait)
{
	const struct pp_html *html = sorter->html;

	for (uint64_t done = 0; done < wait->count;) {
		uint32_t tick = tick_of(html, pp_wait_time(wait, done));
		uint64_t begin = html->origin + (tick - 1) * html->tick;
		struct op_sample piece =
			pp_wait_piece(wait, done, op_add_saturated(begin, html->tick));

		deal(sorter, rows, (struct row){ trace, tick, piece.count, piece.weight });
		done += piece.count;
	}
}

static void deal_moments(struct sorter *sorter, struct row *rows)
{
	struct op_sample wait;

	op_vec_each(moment, &sorter->traces->moments) {
		if (!is_selected(sorter, moment))
			continue;
		if (as_wait(sorter, moment, &wait)) {
			deal_wait(sorter, rows, moment->trace, &wait);
			continue;
		}
		/* A bin counts at its middle, as it does for time:. */
		uint32_t tick =
			tick_of(sorter->html, op_add_saturated(moment->time, moment->span / 2));

		sorter->ticks.at[tick].span = OP_MAX(sorter->ticks.at[tick].span, moment->span);
		deal(sorter, rows,
		     (struct row){ moment->trace, tick, moment->count, moment->weight });
	}
}

/* The functions from here on return -1 without memory. */

static int sort_moments(struct sorter *sorter)
{
	struct pp_html *html = sorter->html;
	size_t total = 0;

	html->origin -= (html->origin - html->start) % html->tick;
	sorter->ticks.len = sorter->rows.len = 0;
	if (!op_vec_extend(&sorter->ticks, 1 + tick_of(html, sorter->last)))
		return -1;
	deal_moments(sorter, NULL);
	op_vec_each(tick, &sorter->ticks) {
		size_t count = tick->end;

		tick->end = total;
		total += count;
	}
	if (total && !op_vec_extend(&sorter->rows, total))
		return -1;
	deal_moments(sorter, sorter->rows.at);
	return 0;
}

static int make_rows(struct sorter *sorter)
{
	/* By trace: 1 more than the index of its newest row. */
	op_auto_free size_t *newest = calloc(sorter->traces->all.len + 1, sizeof(*newest));
	size_t next = 0, kept = 0;

	if (!newest || sort_moments(sorter))
		return -1;
	op_vec_each(tick, &sorter->ticks) {
		for (size_t first = kept; next < tick->end; next++) {
			struct row row = sorter->rows.at[next];

			if (newest[row.trace] <= first) {
				sorter->rows.at[kept++] = row;
				newest[row.trace] = kept;
				continue;
			}
			struct row *sum = &sorter->rows.at[newest[row.trace] - 1];

			sum->count = op_add_saturated(sum->count, row.count);
			sum->weight = op_add_saturated(sum->weight, row.weight);
		}
		tick->end = kept;
	}
	sorter->rows.len = kept;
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
	op_vec_each(tick, &sorter->ticks)
		op_buf_varint(&sorter->column, tick->span / sorter->html->tick);
	if (flush(&sorter->column, sorter->out))
		return -1;
	op_vec_each(tick, &sorter->ticks) {
		op_buf_varint(&sorter->column, tick->end - before);
		before = tick->end;
	}
	return flush(&sorter->column, sorter->rows_out);
}

/* What the rows of one trace have in common. */
struct brief {
	uint32_t node, lane, class;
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

		if (!id || (id > html->lane_counts.len && !op_vec_add(&html->lane_counts)))
			return -1;
		html->lane_counts.at[id - 1] =
			op_add_saturated(html->lane_counts.at[id - 1], trace->tally.count);
		briefs[trace - profile->traces.all.at] =
			(struct brief){ html->node_numbers[trace->node], id - 1, entry->class,
					profile->classes.at[entry->class].event->period };
	}
	return 0;
}

/* The counts and weights of some rows. A column that has nothing but zeros is left out. */
struct tallies {
	struct op_buf counts, weights;
	bool any_count, any_weight;
};

static void tallies_free(struct tallies *tallies)
{
	op_buf_free(&tallies->counts);
	op_buf_free(&tallies->weights);
}

static void add_tally(struct tallies *tallies, uint64_t count, uint64_t weight, uint64_t period)
{
	uint64_t usual;
	bool is_usual = !__builtin_mul_overflow(count, period, &usual) && usual == weight;

	op_buf_varint(&tallies->counts, count);
	op_buf_varint(&tallies->weights, is_usual ? 0 : op_add_saturated(weight, 1));
	tallies->any_count |= count != 1;
	tallies->any_weight |= !is_usual;
}

static int write_tallies(struct tallies *tallies, FILE *out)
{
	fputc(tallies->any_count, out);
	if (tallies->any_count && flush(&tallies->counts, out))
		return -1;
	fputc(tallies->any_weight, out);
	return tallies->any_weight ? flush(&tallies->weights, out) : 0;
}

/* A node with samples, and those of the first event, from which the first view is drawn. */
struct leaf {
	uint32_t node;
	uint64_t count, weight;
};

static int write_leaves(struct sorter *sorter, const struct leaf *leaves, uint32_t count)
{
	uint64_t period = sorter->html->profile->classes.at->event->period;
	OP_GUARD(tallies_free) struct tallies tallies = { 0 };

	op_buf_varint(&sorter->column, count);
	for (uint32_t i = 0; i < count; i++) {
		op_buf_varint(&sorter->column, leaves[i].node);
		add_tally(&tallies, leaves[i].count, leaves[i].weight, period);
	}
	return flush(&sorter->column, sorter->out) ?: write_tallies(&tallies, sorter->out);
}

/* Rows name their nodes through leaves, which are fewer, and in which the hot ones come first. */
static int write_rows(struct sorter *sorter)
{
	op_auto_free struct brief *briefs = calloc(sorter->traces->all.len + 1, sizeof(*briefs));
	op_auto_free uint32_t *leaf_of = calloc(sorter->html->nodes, sizeof(*leaf_of));
	op_auto_free struct leaf *leaves = calloc(sorter->html->nodes, sizeof(*leaves));
	OP_GUARD(tallies_free) struct tallies tallies = { 0 };
	op_auto_buf struct op_buf lanes = { 0 };
	uint32_t leaf_count = 0;

	if (!briefs || !leaf_of || !leaves || make_briefs(sorter->html, briefs))
		return -1;
	op_vec_each(row, &sorter->rows) {
		const struct brief *brief = &briefs[row->trace];

		if (!leaf_of[brief->node]) {
			leaves[leaf_count].node = brief->node;
			leaf_of[brief->node] = ++leaf_count;
		}
		struct leaf *leaf = &leaves[leaf_of[brief->node] - 1];

		if (!brief->class) {
			leaf->count = op_add_saturated(leaf->count, row->count);
			leaf->weight = op_add_saturated(leaf->weight, row->weight);
		}
		op_buf_varint(&sorter->column, leaf_of[brief->node] - 1);
		op_buf_varint(&lanes, brief->lane);
		add_tally(&tallies, row->count, row->weight, brief->period);
	}
	if (flush(&sorter->column, sorter->rows_out) || flush(&lanes, sorter->rows_out) ||
	    write_tallies(&tallies, sorter->rows_out))
		return -1;
	return write_leaves(sorter, leaves, leaf_count);
}

int pp_html_write_samples(struct pp_html *html, FILE *tree, FILE *rows)
{
	OP_GUARD(sorter_free)
	struct sorter sorter = { html, &html->profile->traces, .out = tree, .rows_out = rows };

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
