// SPDX-License-Identifier: GPL-2.0-or-later
/* Draws one list, with as many of its columns as the width allows. */
#include <inttypes.h>
#include <string.h>

#include "pp/tui/browser.h"
#include "pp/tui/pen.h"

#define HOT_PERCENT 5
#define WARM_PERCENT 0.5
#define INLINED " (inlined)"

enum {
	SHARE_WIDTH = 7,
	BAR_WIDTH = 10,
	GAP = 2,
	/* What is kept for the text before a column of figures gets its turn. */
	LEAST_TEXT = 16,
	FAIR_TEXT = 40,
	LEAST_DETAIL = 12,
};

/* The widths of the columns, 0 for those that are left out. */
struct layout {
	const struct tui_browser *browser;
	const struct tui_list *list;
	bool code, focused;
	int shares[TUI_COLUMNS], counts[TUI_COLUMNS], intervals[TUI_COLUMNS];
	int bar, number, detail_at;
	size_t barred;	   /* the column that the bars show */
	uint64_t heaviest; /* of its cells */
};

struct pp_number tui_format_share(const struct pp_tally *part, const struct pp_tally *whole)
{
	double percent = pp_percent(part->weight, whole->weight);
	struct pp_number number = { "<0.01%" };

	if (percent >= 99.995 && part->weight < whole->weight)
		return (struct pp_number){ ">99.99%" };
	if (percent >= 0.005 || !part->weight)
		snprintf(number.text, sizeof(number.text), "%.2f%%", percent);
	return number;
}

static struct pp_number format_number(const struct tui_list *list, uint64_t value)
{
	struct pp_number number;

	snprintf(number.text, sizeof(number.text), list->hexadecimal ? "%" PRIx64 : "%" PRIu64,
		 value);
	return number;
}

/* Returns the width, or 0 if that would not leave `kept` of the room. */
static int claim(int *room, int width, int kept)
{
	if (*room - width - 1 < kept)
		return 0;
	*room -= width + 1;
	return width;
}

static void claim_counts(struct layout *layout, size_t i, int *room, int kept)
{
	const struct tui_column *column = &layout->list->columns[i];
	int digits = snprintf(NULL, 0, "%" PRIu64, column->whole.count);

	if (layout->shares[i] && !column->relative)
		layout->counts[i] = claim(room, OP_MAX(digits, (int)strlen("Samples")), kept);
}

/* The details follow the longest text that is in sight, within bounds. */
static void place_details(struct layout *layout, const struct tui_cursor *cursor,
			  struct tui_area area, int room)
{
	const struct tui_list *list = layout->list;
	size_t end = OP_MIN(list->lines.len, cursor->top + (size_t)area.height);
	int text = FAIR_TEXT, detail = LEAST_DETAIL;

	if (!list->detail_title || room < LEAST_TEXT + GAP + LEAST_DETAIL)
		return;
	for (const struct tui_line *line = list->lines.at + cursor->top;
	     line < list->lines.at + end; line++) {
		if (!tui_is_item(line))
			continue;
		text = OP_MAX(text, tui_text_width(line->text) +
					    (line->inlined ? (int)strlen(INLINED) : 0));
		detail = OP_MAX(detail, tui_text_width(line->detail ?: ""));
	}
	layout->detail_at =
		area.x + area.width - room +
		OP_MIN(text + GAP, room - OP_MIN(detail, OP_MAX(room / 3, LEAST_DETAIL)));
}

/* Returns the room that is left for the text. */
static int lay_out(struct layout *layout, int width)
{
	const struct tui_list *list = layout->list;
	int room = width - 1 - 1, fair = FAIR_TEXT + (list->detail_title ? LEAST_DETAIL : 0);
	uint64_t highest = 0;

	layout->barred = list->columns[1].relative ||
			 (list->columns[1].title && layout->browser->sort == TUI_BY_TOTAL);
	op_vec_each(line, &list->lines) {
		highest = OP_MAX(highest, line->numbered ? line->number : 0);
		if (line->kind == TUI_ITEM || list->columns[1].relative)
			layout->heaviest =
				OP_MAX(layout->heaviest, line->cells[layout->barred].weight);
	}
	for (size_t i = 0; i < TUI_COLUMNS && list->columns[i].title; i++)
		layout->shares[i] = claim(&room, SHARE_WIDTH + (int)i, i ? 2 * LEAST_TEXT : 4);
	if (list->number_title)
		layout->number = claim(&room,
				       1 + (int)OP_MAX(strlen(format_number(list, highest).text),
						       strlen(list->number_title)),
				       LEAST_TEXT);
	for (size_t i = 0; i < TUI_COLUMNS && layout->browser->options->confidence; i++)
		if (layout->shares[i])
			layout->intervals[i] = claim(&room, PP_INTERVAL_WIDTH, LEAST_TEXT);
	claim_counts(layout, 0, &room, layout->code ? FAIR_TEXT + LEAST_TEXT : FAIR_TEXT);
	if (!layout->code)
		layout->bar = claim(&room, BAR_WIDTH + 1, fair);
	claim_counts(layout, 1, &room, fair + LEAST_TEXT);
	return room;
}

static void write_cell(struct tui_pen *pen, enum tui_style style, int width, const char *text)
{
	if (!width)
		return;
	tui_pad(pen, pen->x + width - tui_text_width(text));
	tui_write(pen, style, text);
	tui_pad(pen, pen->x + 1);
}

static const char *sort_mark(const struct layout *layout, enum tui_sort sort)
{
	const struct tui_browser *browser = layout->browser;
	enum tui_sort used = browser->sort;

	if ((used == TUI_BY_TOTAL && !layout->list->columns[1].title) ||
	    (used == TUI_BY_IMAGE && !layout->list->detail_title))
		used = TUI_BY_SELF;
	if (!tui_is_sorted(browser) || used != sort)
		return "";
	return browser->reverse == (sort >= TUI_BY_NAME) ? tui_sign("\u25be", "v")
							 : tui_sign("\u25b4", "^");
}

static void draw_titles(const struct layout *layout, struct tui_pen pen,
			const struct tui_line *selected)
{
	enum tui_style style = layout->focused ? TUI_STRONG : TUI_FAINT;
	const struct tui_list *list = layout->list;
	char title[32];

	tui_pad(&pen, pen.x + 1);
	for (size_t i = 0; i < TUI_COLUMNS; i++) {
		snprintf(title, sizeof(title), "%s%s", sort_mark(layout, (enum tui_sort)i),
			 list->columns[i].title ?: "");
		write_cell(&pen, style, layout->shares[i], title);
		write_cell(&pen, style, layout->intervals[i], PP_INTERVAL_HEADING);
		write_cell(&pen, style, layout->counts[i], "Samples");
	}
	write_cell(&pen, style, layout->bar, "");
	write_cell(&pen, style, layout->number, list->number_title);
	tui_print(&pen, style, " %s%s", sort_mark(layout, TUI_BY_NAME),
		  layout->code && selected && selected->detail ? selected->detail : list->title);
	if (!layout->detail_at)
		return;
	tui_pad(&pen, layout->detail_at);
	tui_print(&pen, style, "%s%s", sort_mark(layout, TUI_BY_IMAGE), list->detail_title);
}

static enum tui_style heat_of(const struct pp_tally *cell, const struct pp_tally *whole)
{
	double percent = pp_percent(cell->weight, whole->weight);

	return percent >= HOT_PERCENT ? TUI_HOT : percent >= WARM_PERCENT ? TUI_WARM : TUI_PLAIN;
}

static void draw_bar(const struct layout *layout, struct tui_pen *pen, const struct tui_line *line)
{
	static const char *const eighths[] = { "",	 "\u258f", "\u258e", "\u258d", "\u258c",
					       "\u258b", "\u258a", "\u2589", "\u2588" };
	const struct pp_tally *cell = &line->cells[layout->barred];
	int length = (int)(pp_percent(cell->weight, layout->heaviest) * BAR_WIDTH * 8 / 100 + 0.5);
	int end = pen->x + layout->bar + 1;

	tui_pad(pen, pen->x + 1);
	for (; length > 0 && (line->kind == TUI_ITEM || layout->list->columns[1].relative);
	     length -= 8)
		tui_write(pen, heat_of(cell, &layout->list->columns[layout->barred].whole),
			  tui_sign(eighths[OP_MIN(length, 8)], length >= 4 ? "#" : ""));
	tui_pad(pen, end);
}

static void draw_figures(const struct layout *layout, struct tui_pen *pen,
			 const struct tui_line *line)
{
	const struct tui_list *list = layout->list;

	for (size_t i = 0; i < TUI_COLUMNS; i++) {
		const struct pp_tally *cell = &line->cells[i], *whole = &list->columns[i].whole;
		char count[24];

		snprintf(count, sizeof(count), "%" PRIu64, cell->count);
		write_cell(pen, heat_of(cell, whole), layout->shares[i],
			   cell->count ? tui_format_share(cell, whole).text : "");
		write_cell(pen, TUI_FAINT, layout->intervals[i],
			   cell->count ? pp_format_interval(cell, whole).text : "");
		write_cell(pen, TUI_PLAIN, layout->counts[i], cell->count ? count : "");
	}
	if (layout->bar)
		draw_bar(layout, pen, line);
	write_cell(pen, TUI_FAINT, layout->number,
		   line->numbered ? format_number(list, line->number).text : "");
}

static void draw_item(const struct layout *layout, struct tui_pen pen, const struct tui_line *line,
		      bool related)
{
	int end = pen.end;

	draw_figures(layout, &pen, line);
	tui_pad(&pen, pen.x + 1);
	if (layout->detail_at)
		pen.end = layout->detail_at - 1;
	tui_write_part(&pen,
		       related			   ? TUI_ACCENT
		       : line->kind == TUI_SUBJECT ? TUI_STRONG
						   : TUI_PLAIN,
		       line->text, line->size, tui_here(layout->browser)->shift);
	if (line->inlined)
		tui_write(&pen, TUI_FAINT, INLINED);
	pen.end = end;
	if (layout->detail_at && line->detail) {
		tui_pad(&pen, layout->detail_at);
		tui_write(&pen, TUI_FAINT, line->detail);
	}
	tui_pad(&pen, end);
}

/* Whether a line of the other pane belongs to the selected one. */
static bool is_related(const struct layout *layout, const struct tui_line *line)
{
	const struct tui_browser *browser = layout->browser;
	const struct tui_line *selected = tui_cursor_line(tui_cursor(browser), tui_list(browser));

	return !layout->focused && selected &&
	       (tui_belongs_to(line, selected) || tui_belongs_to(selected, line));
}

static void draw_line(const struct layout *layout, struct tui_pen pen, const struct tui_line *line,
		      bool selected)
{
	static const enum tui_style styles[] = { [TUI_ITEM] = TUI_PLAIN,
						 [TUI_SUBJECT] = TUI_WARM,
						 [TUI_HEADING] = TUI_ACCENT,
						 [TUI_REMARK] = TUI_FAINT };
	bool related = is_related(layout, line);

	pen.selected = selected && layout->focused;
	tui_write(&pen, TUI_ACCENT, pen.selected ? ">" : related ? tui_sign("\u2022", "*") : " ");
	if (tui_is_item(line) && !layout->list->prose)
		draw_item(layout, pen, line, related);
	else
		tui_write_part(&pen, styles[line->kind], line->text, line->size, 0);
}

void tui_draw_pane(struct tui_browser *browser, enum tui_pane pane, struct tui_area area)
{
	struct tui_place *here = tui_here(browser);
	struct tui_cursor *cursor = &here->cursors[pane], passing = { 0 };
	const struct tui_list *list = &browser->lists[pane];
	const struct tui_line *selected = tui_cursor_line(cursor, list);
	struct layout layout = { browser, list, here->screen == TUI_CODE,
				 .focused = pane == here->pane };
	struct tui_pen pen = { area.y, area.x, .end = area.x + area.width };
	bool titled = !list->prose && area.height > 1;
	int room = lay_out(&layout, area.width);

	/* What stands in for a list must not cost the user their place in it. */
	if (!selected && here->screen <= TUI_THREADS)
		cursor = &passing;
	area.height -= titled;
	tui_cursor_scroll(cursor, list, (size_t)area.height);
	place_details(&layout, cursor, area, room);
	if (titled)
		draw_titles(&layout, pen, selected);
	for (int row = 0; row < area.height && cursor->top + (size_t)row < list->lines.len; row++) {
		const struct tui_line *line = &list->lines.at[cursor->top + (size_t)row];

		pen.y = area.y + titled + row;
		draw_line(&layout, pen, line, line == selected);
	}
}
