// SPDX-License-Identifier: GPL-2.0-or-later
/* What each key does. pages.c tells the user. */
#include <limits.h>
#include <string.h>

#include "pp/tui/browser.h"
#include "pp/tui/terminal.h"

enum {
	SHIFT_STEP = 8,
	MAX_SHIFT = 8192,
	FRAME_ROWS = 5, /* that a page does not move by: the bars, and one to overlap */
};

static const struct tui_line *selection(const struct tui_browser *browser)
{
	return tui_cursor_line(tui_cursor(browser), tui_list(browser));
}

/* The place stays on it, whatever a refresh brings meanwhile. */
static void pin(struct tui_browser *browser)
{
	if (selection(browser))
		tui_cursor(browser)->key = selection(browser)->key;
}

static void move_by(struct tui_browser *browser, long lines)
{
	tui_cursor_move(tui_cursor(browser), tui_list(browser), lines);
	tui_align_panes(browser);
}

static void turn_page(struct tui_browser *browser, long direction)
{
	struct tui_cursor *cursor = tui_cursor(browser);
	size_t rows = (size_t)OP_MAX(tui_terminal_height() - FRAME_ROWS, 1);

	if (!tui_list(browser)->prose)
		cursor->top = direction > 0 ? cursor->top + rows
					    : cursor->top - OP_MIN(cursor->top, rows);
	move_by(browser, direction * (long)rows);
}

static void open_function(struct tui_browser *browser, uint64_t key, enum tui_screen screen)
{
	const struct tui_function *function = tui_function_by_key(browser->loader.snapshot, key);
	const struct tui_place *here = tui_here(browser);

	if (!function) {
		tui_say(browser, "The chosen samples and symbols do not include this function.");
	} else if (screen == TUI_CALLS && !function->node) {
		tui_say(browser, "There are no callers without call stacks: record with operf -g.");
	} else if (screen == TUI_CODE && pp_is_marker(function->symbol)) {
		tui_say(browser, "%s only marks a place in a stack, and has no code.",
			function->symbol->name);
	} else if (here->screen != screen || here->subject != key) {
		pin(browser);
		tui_browser_enter(browser, screen, key, function->symbol->name);
	}
}

static void open_selected_function(struct tui_browser *browser, enum tui_screen screen)
{
	const struct tui_place *here = tui_here(browser);

	if (here->screen == TUI_CODE)
		open_function(browser, here->subject, screen);
	else if (selection(browser) && (here->screen == TUI_SYMBOLS || here->screen == TUI_CALLS))
		open_function(browser, selection(browser)->target, screen);
	else
		tui_say(browser, "Select a function first; l lists them all.");
}

static void switch_pane(struct tui_browser *browser)
{
	tui_here(browser)->pane = !tui_here(browser)->pane;
}

static void follow_branch(struct tui_browser *browser, const struct tui_line *branch)
{
	const struct tui_list *list = tui_list(browser);

	for (size_t at = 0; branch->link && at < list->lines.len; at++) {
		if (!list->lines.at[at].numbered || list->lines.at[at].number != branch->link)
			continue;
		tui_cursor_set(tui_cursor(browser), list, at, true);
		tui_cursor(browser)->centres = true;
		tui_align_panes(browser);
		return;
	}
	if (branch->target)
		open_function(browser, branch->target, TUI_CODE);
	else
		tui_say(browser, "This is no direct jump or call to code with samples.");
}

static void choose_threads(struct tui_browser *browser, enum tui_scope scope)
{
	const struct tui_line *line = selection(browser);

	if (!line || tui_here(browser)->screen != TUI_THREADS)
		return;
	browser->loader.filter = (struct tui_filter){ 0 };
	if (line->numbered)
		browser->loader.filter =
			(struct tui_filter){ scope,
					     scope == TUI_ONE_THREAD ? line->number : line->link };
	tui_browser_leave(browser);
}

static void open_symbol(struct tui_browser *browser, uint64_t key)
{
	bool has_calls = browser->loader.snapshot->profile.stacks;

	open_function(browser, key, has_calls ? TUI_CALLS : TUI_CODE);
	if (has_calls || browser->excused)
		return;
	browser->excused = true;
	tui_say(browser, "There are no callers without call stacks: record with operf -g.");
}

static void open_selection(struct tui_browser *browser)
{
	const struct tui_line *line = selection(browser);
	const struct tui_place *here = tui_here(browser);

	if (!line)
		return;
	switch (here->screen) {
	case TUI_IMAGES:
		pin(browser);
		tui_browser_enter(browser, TUI_SYMBOLS, line->target, line->text);
		break;
	case TUI_SYMBOLS:
		open_symbol(browser, line->target);
		break;
	case TUI_CALLS:
		open_function(browser, line->target,
			      line->target == here->subject ? TUI_CODE : TUI_CALLS);
		break;
	case TUI_CODE:
		if (here->pane == TUI_SOURCE)
			switch_pane(browser);
		else
			follow_branch(browser, line);
		break;
	default:
		choose_threads(browser, TUI_ONE_THREAD);
	}
}

/* Its key closes it again. */
static void open_overlay(struct tui_browser *browser, enum tui_screen screen, const char *title)
{
	enum tui_screen old = tui_here(browser)->screen;

	if (old > TUI_CODE)
		tui_browser_leave(browser);
	if (old != screen)
		tui_browser_enter(browser, screen, 0, title);
}

static void start_again(struct tui_browser *browser, bool from_symbols)
{
	browser->places.len = 1;
	if (from_symbols)
		tui_browser_enter(browser, TUI_SYMBOLS, 0, "All symbols");
	else
		tui_browser_update(browser);
}

static void go_to_top(struct tui_browser *browser)
{
	*tui_cursor(browser) = (struct tui_cursor){ 0 };
	tui_browser_update(browser);
}

static void find_in_code(struct tui_browser *browser)
{
	const struct tui_list *list = tui_list(browser);
	const char *word = tui_here(browser)->search;

	for (size_t step = 1; *word && !list->prose && step <= list->lines.len; step++) {
		size_t at = (tui_cursor(browser)->at + step) % list->lines.len;
		const struct tui_line *line = &list->lines.at[at];

		if (!tui_is_item(line) || !tui_text_has(line->text, line->size, word))
			continue;
		tui_cursor_set(tui_cursor(browser), list, at, true);
		tui_cursor(browser)->centres = true;
		tui_align_panes(browser);
		return;
	}
	if (*word)
		tui_say(browser, "Nothing here matches \"%s\".", word);
}

/* A table narrows with each key. In code, the last word is sought again if none is typed. */
static void type(struct tui_browser *browser, int key)
{
	struct tui_place *here = tui_here(browser);
	char *word = browser->typed;
	size_t length = strlen(word);

	if (key == TUI_ESCAPE || key == TUI_CONTROL('U')) {
		length = 0;
	} else if (key == TUI_BACKSPACE) {
		while (length && (word[--length] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof(browser->typed)) {
		word[length++] = (char)key;
	}
	word[length] = '\0';
	browser->typing = key != TUI_ESCAPE && key != TUI_ENTER && key != TUI_UP && key != TUI_DOWN;
	if (here->screen == TUI_CODE && key == TUI_ENTER) {
		if (length)
			op_copy_text(here->search, sizeof(here->search), word);
		find_in_code(browser);
	} else if (here->screen != TUI_CODE && strcmp(here->search, word) != 0) {
		op_copy_text(here->search, sizeof(here->search), word);
		go_to_top(browser);
	}
	if (key == TUI_UP || key == TUI_DOWN)
		move_by(browser, key == TUI_UP ? -1 : 1);
}

static void go_back(struct tui_browser *browser, int key)
{
	struct tui_place *here = tui_here(browser);

	if (key == TUI_ESCAPE && *here->search && here->screen != TUI_CODE) {
		pin(browser);
		*here->search = '\0';
		tui_cursor(browser)->centres = true;
		tui_browser_update(browser);
	} else {
		tui_browser_leave(browser);
	}
}

static void change_order(struct tui_browser *browser, bool reverses)
{
	const struct tui_list *list = tui_list(browser);

	if (!tui_is_sorted(browser)) {
		tui_say(browser, "Only images, symbols and threads can be sorted.");
		return;
	}
	browser->reverse = reverses && !browser->reverse;
	if (!reverses)
		do
			browser->sort = (browser->sort + 1) % TUI_SORTS;
		while ((browser->sort == TUI_BY_TOTAL && !list->columns[1].title) ||
		       (browser->sort == TUI_BY_IMAGE && !list->detail_title));
	go_to_top(browser);
}

static void next_event(struct tui_browser *browser)
{
	const struct pp_profile *choices = browser->loader.snapshot->choices;

	if (!choices || choices->classes.len == 1) {
		tui_say(browser, "The profile has no other event.");
		return;
	}
	browser->event = tui_event_key(
		choices->classes.at[(browser->choice + 1) % choices->classes.len].event);
	tui_browser_update(browser);
}

static void take_code_key(struct tui_browser *browser, int key)
{
	if (tui_here(browser)->screen != TUI_CODE)
		tui_say(browser, "That key works in code; a shows that of the selected function.");
	else if (tui_list(browser)->prose)
		return;
	else if (key == 'n' || key == 'N')
		tui_go_to_hot_line(browser, key == 'n');
	else if (key == 'v' && tui_terminal_width() >= TUI_SPLIT_WIDTH)
		browser->single = !browser->single;
	else
		switch_pane(browser);
}

static bool take_motion(struct tui_browser *browser, int key)
{
	int *shift = &tui_here(browser)->shift;

	if (key == TUI_UP || key == 'k')
		move_by(browser, -1);
	else if (key == TUI_DOWN || key == 'j')
		move_by(browser, 1);
	else if (key == TUI_PAGE_UP || key == 'b')
		turn_page(browser, -1);
	else if (key == TUI_PAGE_DOWN || key == ' ')
		turn_page(browser, 1);
	else if (key == TUI_HOME || key == 'g')
		move_by(browser, -INT_MAX);
	else if (key == TUI_END || key == 'G')
		move_by(browser, INT_MAX);
	else if (key == '<')
		*shift = OP_MAX(*shift - SHIFT_STEP, 0);
	else if (key == '>')
		*shift = OP_MIN(*shift + SHIFT_STEP, MAX_SHIFT);
	else
		return false;
	return true;
}

static void take_command(struct tui_browser *browser, int key)
{
	enum tui_screen screen = tui_here(browser)->screen;

	switch (key) {
	case TUI_ENTER:
	case TUI_RIGHT:
		return open_selection(browser);
	case TUI_LEFT:
	case TUI_ESCAPE:
	case TUI_BACKSPACE:
		return go_back(browser, key);
	case 'a':
	case 'c':
		return open_selected_function(browser, key == 'a' ? TUI_CODE : TUI_CALLS);
	case 'i':
	case 'l':
		return start_again(browser, key == 'l');
	case 's':
	case 'r':
		return change_order(browser, key == 'r');
	case 't':
		return open_overlay(browser, TUI_THREADS, "Threads");
	case '!':
		return open_overlay(browser, TUI_NOTICES, "Notices");
	case '?':
	case 'h':
		return open_overlay(browser, TUI_HELP, "Help");
	case 'P':
		return choose_threads(browser, TUI_ONE_PROCESS);
	case 'e':
		return next_event(browser);
	case 'n':
	case 'N':
	case 'v':
	case '\t':
		return take_code_key(browser, key);
	case '/':
		browser->typing = screen <= TUI_THREADS;
		*browser->typed = '\0';
		return;
	case 'p':
		browser->loader.paused = browser->loader.follows && !browser->loader.paused;
		if (!browser->loader.follows)
			tui_say(browser,
				"Nothing is being recorded, so there is nothing to pause.");
		return;
	case 'u':
		browser->loader.wants_update = true;
		return;
	case 'q':
		browser->quits = screen <= TUI_CODE;
		return tui_browser_leave(browser);
	default:
		return tui_say(browser, "That key does nothing; ? lists those that do.");
	}
}

void tui_take_key(struct tui_browser *browser, int key)
{
	if (key == TUI_RESIZE || key == TUI_CONTROL('L')) {
		tui_terminal_forget();
		tui_browser_update(browser);
		return;
	}
	*browser->message = '\0';
	browser->touched = true;
	if (browser->typing)
		type(browser, key);
	else if (!take_motion(browser, key))
		take_command(browser, key);
}
