// SPDX-License-Identifier: GPL-2.0-or-later
/* `opcalls report`: a table of functions, or of tasks. */
#include <inttypes.h>

#include "utils/calls/verbs.h"
#include "utils/calls/view.h"

#define UNKNOWN UINT64_MAX

enum {
	KEY_AVG_TOTAL = VIEW_FIRST_KEY,
	KEY_AVG_SELF,
	KEY_TASK,
};

enum table {
	OF_SUMS,
	OF_TOTALS,
	OF_SELVES,
	OF_TASKS,
};

enum column {
	TOTAL,
	TOTAL_AVG,
	TOTAL_MIN,
	TOTAL_MAX,
	SELF,
	SELF_AVG,
	SELF_MIN,
	SELF_MAX,
	CALLS,
	TID,
	NAME, /* which is no number */
};

struct row {
	uint64_t cells[NAME];
	const char *name;
	bool is_plt;
};

struct report {
	struct view view;
	enum table table;
	struct op_list sort_words;
	OP_VEC(enum column) order;
	OP_VEC(struct row) rows;
	struct op_map task_rows;
};

static const struct poptOption options[] = {
	{ "sort", 's', POPT_ARG_STRING, NULL, 's',
	  "total, self, call or func; avg, min or max; total-avg, self-max and so on; tid or name",
	  "KEY,..." },
	{ "avg-total", 0, POPT_ARG_NONE, NULL, KEY_AVG_TOTAL,
	  "the mean, least and greatest total time of a call", NULL },
	{ "avg-self", 0, POPT_ARG_NONE, NULL, KEY_AVG_SELF, "the same for self time", NULL },
	{ "task", 0, POPT_ARG_NONE, NULL, KEY_TASK, "a row for each task", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)view_options, 0, NULL, NULL },
	POPT_TABLEEND,
};

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct report *report = context;

	if (key == 's')
		return op_list_split(&report->sort_words, value) ? op_fail_memory(error) : 0;
	if (key < KEY_AVG_TOTAL)
		return view_handle(&report->view, key, value, error);
	enum table table = (enum table)(OF_TOTALS + key - KEY_AVG_TOTAL);

	if (report->table && report->table != table)
		return op_fail(error, EINVAL, "choose one of --avg-total, --avg-self and --task");
	report->table = table;
	return 0;
}

static int choose_order(struct report *report, struct op_error *error)
{
	unsigned base = report->table == OF_SELVES ? SELF : TOTAL, column;
	const struct op_keyword of_functions[] = {
		{ "total", TOTAL },	    { "self", SELF },
		{ "call", CALLS },	    { "func", NAME },
		{ "avg", base + 1 },	    { "min", base + 2 },
		{ "max", base + 3 },	    { "total-avg", TOTAL_AVG },
		{ "total-min", TOTAL_MIN }, { "total-max", TOTAL_MAX },
		{ "self-avg", SELF_AVG },   { "self-min", SELF_MIN },
		{ "self-max", SELF_MAX },   { NULL, 0 },
	};
	static const struct op_keyword of_tasks[] = {
		{ "total", TOTAL }, { "self", SELF }, { "func", CALLS },
		{ "tid", TID },	    { "name", NAME }, { NULL, 0 },
	};
	bool averages = report->table == OF_TOTALS || report->table == OF_SELVES;

	op_vec_each(word, &report->sort_words) {
		if (op_cli_keywords("--sort", *word,
				    report->table == OF_TASKS ? of_tasks : of_functions, &column,
				    error))
			return -1;
		if (op_vec_push(&report->order, OP_MIN(column, NAME)))
			return op_fail_memory(error);
	}
	if (op_vec_push(&report->order, base + averages) || op_vec_push(&report->order, NAME) ||
	    op_vec_push(&report->order, TID))
		return op_fail_memory(error);
	return 0;
}

static void fill_spread(uint64_t *cells, const struct op_spread *each, uint64_t count)
{
	cells[0] = count ? each->sum / count : UNKNOWN;
	cells[1] = count ? each->min : UNKNOWN;
	cells[2] = count ? each->max : UNKNOWN;
}

static bool has_row(const struct op_called *function)
{
	return function &&
	       (function->sums.calls || function->sums.total || function->sums.other_self);
}

static int list_functions(struct report *report, struct op_error *error)
{
	if (view_walk(&report->view, NULL, NULL, error))
		return -1;
	op_vec_each(each, &report->view.functions.all) {
		const struct op_called *function = *each;
		const struct op_call_sums *sums = &function->sums;
		struct row row = { .name = function->name };

		if (!has_row(function))
			continue;
		row.is_plt = function->flags & OP_CALLS_IS_LIBRARY_CALL && has_row(function->twin);
		row.cells[TOTAL] = sums->total;
		row.cells[SELF] = op_add_saturated(sums->each_self.sum, sums->other_self);
		row.cells[CALLS] = sums->calls;
		fill_spread(&row.cells[TOTAL_AVG], &sums->each_total,
			    sums->calls - sums->without_total);
		fill_spread(&row.cells[SELF_AVG], &sums->each_self,
			    sums->calls - sums->without_self);
		if (op_vec_push(&report->rows, row))
			return op_fail_memory(error);
	}
	return 0;
}

static int add_to_task(void *context, const struct op_call_event *event, struct op_error *error)
{
	struct report *report = context;

	if (event->kind != OP_CALL_LEAVE)
		return 0;
	struct op_map_slot *slot = op_map_put(&report->task_rows, event->tid);

	if (!slot || (!slot->number && !op_vec_add(&report->rows)))
		return op_fail_memory(error);
	slot->number = slot->number ?: report->rows.len;
	struct row *row = &report->rows.at[slot->number - 1];

	row->cells[TID] = event->tid;
	row->cells[CALLS] += op_call_counts(event);
	row->cells[TOTAL] = op_add_saturated(row->cells[TOTAL], event->self);
	if (!(event->symbol->flags & OP_CALLS_IS_SCHEDULING))
		row->cells[SELF] = op_add_saturated(row->cells[SELF], event->self);
	if (!row->name || !event->depth)
		row->name = op_calls_task_name(&report->view.reader, event->process, event->tid,
					       event->time);
	return 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	const struct report *report = context;
	int order = 0;

	for (size_t i = 0; i < report->order.len && !order; i++) {
		enum column column = report->order.at[i];

		if (column == NAME)
			order = strcmp(a->name, b->name) ?: a->is_plt - b->is_plt;
		else if (column == TID)
			order = OP_COMPARE(a->cells[TID], b->cells[TID]);
		else /* UNKNOWN wraps, and comes last */
			order = OP_COMPARE(b->cells[column] + 1, a->cells[column] + 1);
	}
	return order;
}

static void print_times(const uint64_t *cells, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("  %*s", VIEW_TIME_WIDTH,
		       cells[i] == UNKNOWN ? "" : view_time(cells[i]).text);
}

static void print_row(enum table table, const struct row *row)
{
	if (table == OF_TOTALS || table == OF_SELVES) {
		print_times(&row->cells[table == OF_TOTALS ? TOTAL_AVG : SELF_AVG], 3);
	} else {
		print_times((uint64_t[]){ row->cells[TOTAL], row->cells[SELF] }, 2);
		if (table == OF_TASKS)
			printf("  %6" PRIu64, row->cells[TID]);
		printf("  %10" PRIu64, row->cells[CALLS]);
	}
	fputs("  ", stdout);
	op_print_name(stdout, row->name);
	puts(row->is_plt ? "@plt" : "");
}

static void print_table(struct report *report)
{
	static const char *const titles[] = {
		[OF_SUMS] = "  Total time   Self time       Calls  Function",
		[OF_TOTALS] = "   Total avg   Total min   Total max  Function",
		[OF_SELVES] = "    Self avg    Self min    Self max  Function",
		[OF_TASKS] = "  Total time   Self time     TID   Num funcs  Task name",
	};

	if (report->rows.len)
		qsort_r(report->rows.at, report->rows.len, sizeof(struct row), compare_rows,
			report);
	printf("%s\n  ==========  ==========%s  ==========  ====================\n",
	       titles[report->table], report->table == OF_TASKS ? "  ======" : "");
	op_vec_each(row, &report->rows)
		print_row(report->table, row);
}

static void report_free(struct report *report)
{
	view_free(&report->view);
	op_list_free(&report->sort_words);
	op_vec_free(&report->order);
	op_vec_free(&report->rows);
	op_map_free(&report->task_rows);
}

int opcalls_report(int argc, char **argv, int *status, struct op_error *error)
{
	static const struct op_command_line command = { "opcalls report", "[OPTION...]", options,
							handle, false };
	OP_GUARD(report_free) struct report report = { 0 };

	(void)status;
	if (view_open(&report.view, &command, argc, argv, &report, 0, error))
		return -1;
	if (report.view.help)
		return 0;
	if (choose_order(&report, error) ||
	    (report.table == OF_TASKS ? view_walk(&report.view, add_to_task, &report, error)
				      : list_functions(&report, error)))
		return -1;
	print_table(&report);
	return view_finish(&report.view, true, error);
}
