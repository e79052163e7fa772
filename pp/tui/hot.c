// SPDX-License-Identifier: GPL-2.0-or-later
/* Moves through code in order of heat, and keeps the two panes on the same spot. */
#include "pp/tui/browser.h"

static bool is_hot(const struct tui_line *line)
{
	return line->cells[0].count || line->cells[1].count;
}

/* By a line's own samples, then by those of what it calls, and then by its place. */
static bool is_hotter(const struct tui_line *a, const struct tui_line *b)
{
	return (pp_tally_compare(&a->cells[0], &b->cells[0]) ?:
		pp_tally_compare(&a->cells[1], &b->cells[1]) ?: OP_COMPARE(b, a)) > 0;
}

/* The hottest line after `from`, or the coolest before it. Without `from`, of them all. */
static const struct tui_line *next_hot(const struct tui_list *list, const struct tui_line *from,
				       bool onwards)
{
	const struct tui_line *best = NULL;

	op_vec_each(line, &list->lines)
		if (is_hot(line) && line != from && (!from || is_hotter(from, line) == onwards) &&
		    (!best || is_hotter(line, best) == onwards))
			best = line;
	return best;
}

static void jump(struct tui_browser *browser, enum tui_pane pane, const struct tui_line *line)
{
	struct tui_cursor *cursor = &tui_here(browser)->cursors[pane];
	const struct tui_list *list = &browser->lists[pane];

	if (!line)
		return;
	tui_cursor_set(cursor, list, (size_t)(line - list->lines.at), true);
	cursor->centres = true;
}

static bool is_at(const struct tui_line *source, struct op_location location)
{
	return source->file && source->file == location.file && source->number == location.line;
}

bool tui_belongs_to(const struct tui_line *instruction, const struct tui_line *source)
{
	for (const struct pp_frame *frame = instruction->frame; frame; frame = frame->outer)
		if (is_at(source, frame->location))
			return true;
	return false;
}

static const struct tui_line *source_of(const struct tui_list *list,
					const struct tui_line *instruction)
{
	for (const struct pp_frame *frame = instruction->frame; frame; frame = frame->outer)
		op_vec_each(line, &list->lines)
			if (is_at(line, frame->location))
				return line;
	return NULL;
}

static const struct tui_line *hottest_of(const struct tui_list *list, const struct tui_line *source)
{
	const struct tui_line *best = NULL;

	op_vec_each(line, &list->lines)
		if (tui_belongs_to(line, source) && (!best || is_hotter(line, best)))
			best = line;
	return best;
}

void tui_align_panes(struct tui_browser *browser)
{
	const struct tui_line *line = tui_cursor_line(tui_cursor(browser), tui_list(browser));

	if (!line || tui_here(browser)->screen != TUI_CODE)
		return;
	if (tui_here(browser)->pane == TUI_SOURCE)
		jump(browser, TUI_ASSEMBLY, hottest_of(&browser->lists[TUI_ASSEMBLY], line));
	else
		jump(browser, TUI_SOURCE, source_of(&browser->lists[TUI_SOURCE], line));
}

void tui_go_to_hot_line(struct tui_browser *browser, bool onwards)
{
	const struct tui_list *list = tui_list(browser);
	const struct tui_line *from = tui_cursor_line(tui_cursor(browser), list);
	const struct tui_line *to =
		from && is_hot(from) ? next_hot(list, from, onwards) : next_hot(list, NULL, true);
	size_t rank = 1, count = 0;

	to = to ?: next_hot(list, NULL, onwards);
	if (!to) {
		tui_say(browser, "No line has samples of this event.");
		return;
	}
	op_vec_each(line, &list->lines) {
		count += is_hot(line);
		rank += is_hotter(line, to);
	}
	jump(browser, tui_here(browser)->pane, to);
	tui_align_panes(browser);
	tui_say(browser, "Hot line %zu of %zu", rank, count);
}

static const struct tui_line *inlined_line(const struct tui_list *list, uint64_t address)
{
	const struct tui_line *found = NULL;

	op_vec_each(line, &list->lines)
		if (address && line->frame && line->number <= address)
			found = line;
	return found;
}

void tui_open_at_hottest(struct tui_browser *browser)
{
	const struct tui_listing *listing = tui_open_listing(browser);
	const struct tui_line *inlined =
		inlined_line(&browser->lists[TUI_ASSEMBLY], listing->inlined_at);
	bool has_text = false;

	op_vec_each(file, &listing->files)
		has_text |= file->readable;
	for (enum tui_pane pane = 0; pane < TUI_PANES; pane++) {
		tui_cursor_set(&tui_here(browser)->cursors[pane], &browser->lists[pane], 0, true);
		jump(browser, pane, next_hot(&browser->lists[pane], NULL, true));
	}
	tui_here(browser)->pane = has_text ? TUI_SOURCE : TUI_ASSEMBLY;
	if (inlined) {
		jump(browser, TUI_ASSEMBLY, inlined);
		jump(browser, TUI_SOURCE, source_of(&browser->lists[TUI_SOURCE], inlined));
	} else {
		tui_align_panes(browser);
	}
}
