// SPDX-License-Identifier: GPL-2.0-or-later
/* The screens that are tables: images, symbols, the calls of one function, and threads. */
#include <inttypes.h>
#include <string.h>

#include "pp/tui/browser.h"

struct ordering {
	enum tui_sort sort;
	bool reverse;
};

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct tui_line *a = left, *b = right;
	int order = 0;

	if (ordering->sort == TUI_BY_TOTAL)
		order = pp_tally_compare(&b->cells[1], &a->cells[1]);
	else if (ordering->sort == TUI_BY_NAME)
		order = strcmp(a->text, b->text);
	else if (ordering->sort == TUI_BY_IMAGE)
		order = strcmp(a->detail ?: a->text, b->detail ?: b->text);
	order = order ?: pp_tally_compare(&b->cells[0], &a->cells[0]) ?:
		pp_tally_compare(&b->cells[1], &a->cells[1]) ?:
		strcmp(a->detail ?: "", b->detail ?: "") ?: strcmp(a->text, b->text) ?:
		OP_COMPARE(a->number, b->number);
	return ordering->reverse ? OP_COMPARE(0, order) : order;
}

static void sort_from(struct tui_list *list, size_t first, enum tui_sort sort, bool reverse)
{
	if (list->lines.len > first)
		qsort_r(list->lines.at + first, list->lines.len - first, sizeof(*list->lines.at),
			compare_lines, &(struct ordering){ sort, reverse });
}

static bool is_sought(const struct tui_browser *browser, const struct tui_line *line)
{
	const char *word = tui_here(browser)->search;

	return tui_text_has(line->text, strlen(line->text), word);
}

/* Unless the search or the threshold hides it, or it has no samples of the event. */
static void offer(struct tui_browser *browser, struct tui_line line)
{
	struct tui_list *list = browser->lists;
	uint64_t weight = OP_MAX(line.cells[0].weight, line.cells[1].weight);

	if ((line.cells[0].count || line.cells[1].count) && is_sought(browser, &line) &&
	    pp_percent(weight, list->columns[0].whole.weight) >= browser->options->threshold)
		tui_list_add(list, line);
}

static void begin_table(struct tui_browser *browser, const char *title)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	struct pp_tally whole = tui_cell(browser, tui_whole(snapshot));
	struct tui_list *list = browser->lists;

	list->title = title;
	list->columns[0] = (struct tui_column){ "Self", .whole = whole };
	if (tui_has_stacks(snapshot))
		list->columns[1] = (struct tui_column){ "Total", .whole = whole };
}

static void end_table(struct tui_browser *browser, size_t first)
{
	struct tui_list *list = browser->lists;

	sort_from(list, first, browser->sort, browser->reverse);
	if (list->lines.len == first)
		tui_list_add(list, (struct tui_line){ TUI_REMARK, .text = "Nothing matches." });
}

void tui_list_images(struct tui_browser *browser)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const struct pp_row *all = &snapshot->profile.all;
	struct tui_list *list = browser->lists;

	begin_table(browser, "Image");
	if (!*tui_here(browser)->search)
		tui_list_add(list, (struct tui_line){
					   TUI_SUBJECT, tui_key(0, ""),
					   .cells = { tui_cell(browser, all->cells),
						      tui_cell(browser, tui_has_stacks(snapshot)
										? all->inclusive
										: NULL) },
					   "All symbols" });
	size_t first = list->lines.len;

	op_vec_each(row, &snapshot->images) {
		const struct pp_image *image = pp_row_entry(row)->image;
		uint64_t key = tui_key(1, image->name);
		bool has_path = !browser->options->long_names && image->name != image->short_name;

		offer(browser, (struct tui_line){ TUI_ITEM,
						  key,
						  key,
						  { tui_cell(browser, row->cells),
						    tui_cell(browser, row->inclusive) },
						  pp_image_name(browser->options, image),
						  .detail = has_path ? image->name : NULL });
	}
	list->detail_title = browser->options->long_names ? NULL : "Path";
	end_table(browser, first);
}

static struct tui_line line_of(const struct tui_browser *browser, const struct pp_symbol *symbol,
			       uint64_t key)
{
	return (struct tui_line){ TUI_ITEM,
				  key,
				  key,
				  .text = symbol->name,
				  .detail = pp_image_name(browser->options, symbol->image),
				  .inlined = symbol->inlined };
}

void tui_list_symbols(struct tui_browser *browser)
{
	uint64_t image = tui_here(browser)->subject;

	begin_table(browser, "Symbol");
	browser->lists->detail_title = image ? NULL : "Image";
	op_vec_each(function, &browser->loader.snapshot->functions) {
		struct tui_line line = line_of(browser, function->symbol, function->key);

		line.cells[0] = tui_cell(browser, function->self);
		line.cells[1] = tui_cell(browser, function->total);
		if (!image || tui_key(1, function->symbol->image->name) == image)
			offer(browser, line);
	}
	end_table(browser, 0);
}

/* The heaviest of both sides end up next to the function. */
static void add_side(struct tui_browser *browser, const struct pp_rows *arcs, bool callers)
{
	struct tui_list *list = browser->lists;
	size_t first = list->lines.len;

	op_vec_each(arc, arcs) {
		const struct pp_symbol *symbol = pp_row_entry(arc)->symbol;
		const struct tui_function *other =
			tui_function_of(browser->loader.snapshot, symbol);
		struct tui_line line = line_of(browser, symbol, other ? other->key : 0);

		line.key = tui_key(line.target ?: tui_symbol_key(symbol), callers ? "up" : "down");
		line.cells[0] = line.cells[1] = tui_cell(browser, arc->cells);
		offer(browser, line);
	}
	sort_from(list, first, TUI_BY_SELF, callers);
	if (list->lines.len == first)
		tui_list_add(list, (struct tui_line){ TUI_REMARK, .text = arcs->len ? "(none shown)"
										    : "(none)" });
}

void tui_list_calls(struct tui_browser *browser)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const struct tui_function *function =
		tui_function_by_key(snapshot, tui_here(browser)->subject);
	struct tui_list *list = browser->lists;

	if (!function || !function->node) {
		tui_explain(list, "This function is on no stack of the chosen samples.");
		return;
	}
	const struct pp_neighbours *arcs =
		&snapshot->graph.at[pp_row_function(&snapshot->profile, function->node)];
	struct tui_line line = line_of(browser, function->symbol, function->key);

	line.kind = TUI_SUBJECT;
	line.cells[0] = line.cells[1] = tui_cell(browser, pp_row_reach(function->node));
	begin_table(browser, "Symbol");
	list->detail_title = "Image";
	list->columns[0].title = function->total ? "Total" : "Share";
	if (function->total)
		list->columns[1] = (struct tui_column){ "Of this", line.cells[0], true };
	tui_list_add(list, (struct tui_line){ TUI_HEADING, .text = "Callers" });
	add_side(browser, &arcs->callers, true);
	tui_list_add(list, (struct tui_line){ TUI_HEADING, .text = "This function" });
	tui_list_add(list, line);
	line = (struct tui_line){ TUI_ITEM, tui_key(0, "self"), function->key, .text = "[self]" };
	line.cells[0] = line.cells[1] = tui_cell(browser, function->node->cells);
	if (function->total && line.cells[0].count)
		tui_list_add(list, line);
	tui_list_add(list, (struct tui_line){ TUI_HEADING, .text = "Callees" });
	add_side(browser, &arcs->callees, false);
}

static struct tui_line thread_line(struct tui_browser *browser, const struct pp_row *row)
{
	const struct pp_profile *profile = browser->loader.snapshot->choices;
	const struct op_thread *thread =
		op_catalog_thread(&profile->reader.catalog, pp_row_entry(row)->place.thread);
	const struct op_process *process = pp_entry_process(profile, pp_row_entry(row));
	const char *program =
		process->program
			? pp_image_name(browser->options, &profile->images.at[process->program])
			: "";

	return (struct tui_line){ TUI_ITEM,
				  tui_key(thread->tid, "thread"),
				  .cells = { row->cells[browser->choice] },
				  thread->name,
				  .detail = tui_list_text(browser->lists, "%" PRIu64 " %s",
							  process->pid, program),
				  .numbered = true,
				  thread->tid,
				  process->pid };
}

void tui_list_threads(struct tui_browser *browser)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const char *word = tui_here(browser)->search;
	struct tui_list *list = browser->lists;
	struct pp_tally whole = { 0 };

	op_vec_each(row, &snapshot->threads)
		pp_tally_add(&whole, &row->cells[browser->choice]);
	list->columns[0] = (struct tui_column){ "Share", .whole = whole };
	list->number_title = "TID";
	list->title = "Thread";
	list->detail_title = "Process";
	if (!*word)
		tui_list_add(list, (struct tui_line){ TUI_SUBJECT, tui_key(0, ""),
						      .cells = { whole }, "All threads" });
	size_t first = list->lines.len;

	op_vec_each(row, &snapshot->threads) {
		struct tui_line line = thread_line(browser, row);
		char tid[24];

		snprintf(tid, sizeof(tid), "%" PRIu64, line.number);
		if (is_sought(browser, &line) || strstr(tid, word) ||
		    tui_text_has(line.detail, strlen(line.detail), word))
			tui_list_add(list, line);
	}
	end_table(browser, first);
}
