// SPDX-License-Identifier: GPL-2.0-or-later
/* The frame of every screen: what is shown, how one came there, and which keys are of use. */
#include <inttypes.h>
#include <string.h>

#include "libop/base/progress.h"
#include "pp/tui/browser.h"
#include "pp/tui/pen.h"

/* The heights from which each bar is worth its row. */
enum {
	TITLE_HEIGHT = 3,
	FOOTER_HEIGHT = 4,
	TRAIL_HEIGHT = 6,
	BANNER_HEIGHT = 10,
};

static struct tui_pen row_at(int y)
{
	return (struct tui_pen){ y, .end = tui_terminal_width() };
}

/* Takes the right end of the row for the text, unless less than `kept` would be left of it. */
static bool write_right(struct tui_pen *pen, enum tui_style style, const char *text, int kept)
{
	struct tui_pen right = *pen;
	int width = tui_text_width(text) + 2;

	if (!*text || pen->end - pen->x - width < kept)
		return false;
	pen->end = right.x = right.end - width;
	tui_print(&right, style, " %s ", text);
	return true;
}

static const char *state_of(const struct tui_loader *loader)
{
	if (!loader->follows)
		return tui_watch_differs(loader->watch, loader->snapshot->watch)
			       ? "Changed: press u"
			       : "";
	if (loader->paused)
		return loader->watch.recording ? "PAUSED" : "PAUSED, recording ended";
	return loader->snapshot->watch.recording ? "LIVE" : "Recording ended";
}

static void describe_event(const struct tui_browser *browser, struct op_buf *text)
{
	const struct pp_profile *choices = browser->loader.snapshot->choices;
	const struct op_event *event = choices->classes.at[browser->choice].event;
	uint64_t modes = event->flags & (OP_EVENT_USER | OP_EVENT_KERNEL);

	op_buf_printf(text, "%s", event->name);
	if (event->count)
		op_buf_printf(text, ":%" PRIu64, event->count);
	if (event->unit_mask)
		op_buf_printf(text, ":0x%" PRIx64, event->unit_mask);
	if (modes == OP_EVENT_USER || modes == OP_EVENT_KERNEL)
		op_buf_printf(text, " in %s code", modes == OP_EVENT_USER ? "user" : "kernel");
	if (choices->classes.len > 1)
		op_buf_printf(text, " (event %" PRIu32 " of %zu)", browser->choice + 1,
			      choices->classes.len);
}

/* NULL if the profile has no such thread. */
static const char *name_of_thread(const struct tui_snapshot *snapshot, uint64_t tid)
{
	op_vec_each(row, &snapshot->threads) {
		const struct op_thread *thread = op_catalog_thread(
			&snapshot->choices->reader.catalog, pp_row_entry(row)->place.thread);

		if (thread->tid == tid)
			return thread->name;
	}
	return NULL;
}

static void draw_filter(const struct tui_loader *loader, struct tui_pen *pen)
{
	const struct tui_snapshot *snapshot = loader->snapshot;
	char text[96];

	if (!snapshot->filter.scope || !tui_loader_has_filter(loader))
		return;
	const char *name = snapshot->choices ? name_of_thread(snapshot, snapshot->filter.id) : NULL;
	int length = snprintf(text, sizeof(text), "%s %" PRIu64,
			      snapshot->filter.scope == TUI_ONE_THREAD ? "thread" : "process",
			      snapshot->filter.id);

	if (name && *name && pen->end >= 60)
		snprintf(text + length, sizeof(text) - (size_t)length, " (%.32s)", name);
	write_right(pen, TUI_ACCENT, text, 0);
}

static void draw_notices(const struct tui_browser *browser, struct tui_pen *pen)
{
	const struct tui_listing *listing = tui_open_listing(browser);
	const struct op_list *lists[] = { &browser->loader.snapshot->notices,
					  listing ? &listing->notices : &(struct op_list){ 0 } };
	size_t notices = 0, warnings = 0;
	char text[48];

	for (size_t i = 0; i < OP_COUNT(lists); i++) {
		notices += lists[i]->len;
		op_vec_each(notice, lists[i])
			warnings += tui_is_warning(*notice);
	}
	if (!notices)
		return;
	snprintf(text, sizeof(text), "! %zu %s%s", warnings ?: notices,
		 warnings ? "warning" : "note", (warnings ?: notices) > 1 ? "s" : "");
	if (!write_right(pen, warnings ? TUI_ALERT : TUI_WARM, text, 8))
		write_right(pen, TUI_ALERT, "!", 0);
}

/* If there is no trail below, it takes over what must not be missed. */
static void draw_title(const struct tui_browser *browser, bool alone)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const struct op_recording *recording = snapshot->profile.recording;
	op_auto_buf struct op_buf text = { 0 };
	struct tui_pen pen = row_at(0);

	if (alone) {
		draw_notices(browser, &pen);
		draw_filter(&browser->loader, &pen);
	}
	write_right(&pen, TUI_ALERT, state_of(&browser->loader), 0);
	pen.selected = true;
	if (browser->class != TUI_ABSENT && tui_loader_has_filter(&browser->loader))
		op_buf_printf(&text, "%" PRIu64 " samples of ",
			      tui_cell(browser, tui_whole(snapshot)).count);
	size_t event_at = text.len;

	if (snapshot->choices)
		describe_event(browser, &text);
	if (!write_right(&pen, TUI_PLAIN, op_buf_text(&text), 0) && !text.failed)
		write_right(&pen, TUI_PLAIN, op_buf_text(&text) + event_at, 0);
	tui_write(&pen, TUI_PLAIN, " Oprism  ");
	if (*browser->selection) {
		tui_write(&pen, TUI_PLAIN, "[");
		tui_write(&pen, TUI_PLAIN, browser->selection);
		tui_write(&pen, TUI_PLAIN, "] ");
	}
	tui_write(&pen, TUI_PLAIN,
		  recording && *recording->command ? recording->command
		  : snapshot->profile.sessions.len ? snapshot->profile.sessions.at[0]
						   : "");
	tui_pad(&pen, pen.end);
}

static const char *suffix_of(const struct tui_place *place)
{
	return place->screen == TUI_CALLS ? " (calls)" : place->screen == TUI_CODE ? " (code)" : "";
}

static void draw_trail(const struct tui_browser *browser)
{
	const struct tui_place *here = tui_here(browser), *first = here;
	const char *separator = tui_sign(" \u203a ", " > ");
	struct tui_pen pen = row_at(1);
	int width = 0;

	draw_notices(browser, &pen);
	draw_filter(&browser->loader, &pen);
	write_right(&pen, TUI_PLAIN, browser->caption, 20);
	for (const struct tui_place *place = here;; place--) {
		width += tui_text_width(place->title) + (int)strlen(suffix_of(place)) + 3;
		if (width + (place > browser->places.at ? 6 : 0) > pen.end)
			break;
		first = place;
		if (place == browser->places.at)
			break;
	}
	tui_write(&pen, TUI_PLAIN, " ");
	if (first > browser->places.at && first < here)
		tui_print(&pen, TUI_FAINT, "...%s", separator);
	for (; first < here; first++)
		tui_print(&pen, TUI_FAINT, "%s%s%s", first->title, suffix_of(first), separator);
	tui_print(&pen, TUI_STRONG, "%s%s", here->title, suffix_of(here));
}

static void draw_hint(struct tui_pen *pen, const char *key, const char *action)
{
	if (pen->x + tui_text_width(key) + tui_text_width(action) + 3 > pen->end)
		return;
	tui_print(pen, TUI_ACCENT, " %s", key);
	tui_print(pen, TUI_PLAIN, " %s ", action);
}

static void draw_hints(const struct tui_browser *browser, struct tui_pen *pen)
{
	enum {
		TABLES = 1 << TUI_IMAGES | 1 << TUI_SYMBOLS,
		PROFILE = TABLES | 1 << TUI_CALLS | 1 << TUI_CODE,
	};
	const struct tui_loader *loader = &browser->loader;
	const struct pp_profile *choices = loader->snapshot->choices;
	const struct {
		unsigned screens;
		const char *key, *action;
	} hints[] = {
		{ PROFILE, "?", "help" },
		{ PROFILE, "q", "quit" },
		{ TABLES | 1 << TUI_CALLS, "Enter", "open" },
		{ 1 << TUI_THREADS, "Enter", "this thread" },
		{ 1 << TUI_THREADS, "P", "its process" },
		{ ~(1U << TUI_IMAGES), "Esc", "back" },
		{ loader->follows ? PROFILE : 0, "p", loader->paused ? "resume" : "pause" },
		{ choices && choices->classes.len > 1 ? PROFILE : 0, "e", "event" },
		{ 1 << TUI_SYMBOLS | 1 << TUI_CALLS, "a", "code" },
		{ 1 << TUI_CODE, "n", "next hot line" },
		{ 1 << TUI_CODE, "Tab", tui_here(browser)->pane ? "source" : "assembly" },
		{ PROFILE | 1 << TUI_THREADS, "/", "search" },
		{ TABLES | 1 << TUI_THREADS, "s", "sort" },
		{ PROFILE, "t", "threads" },
		{ tui_terminal_width() >= TUI_SPLIT_WIDTH ? 1 << TUI_CODE : 0, "v",
		  browser->single ? "side by side" : "one pane" },
		{ PROFILE, "!", "notices" },
		{ 1 << TUI_HELP | 1 << TUI_NOTICES, "Up Down", "scroll" },
	};

	for (size_t i = 0; i < OP_COUNT(hints); i++)
		if (hints[i].screens >> tui_here(browser)->screen & 1)
			draw_hint(pen, hints[i].key, hints[i].action);
}

static void draw_footer(const struct tui_browser *browser, int y)
{
	const struct tui_place *here = tui_here(browser);
	struct tui_pen pen = row_at(y);
	char text[OP_STEP_TEXT_SIZE];

	if (browser->typing) {
		tui_print(&pen, TUI_STRONG, " Search: %s", browser->typed);
		tui_write(&pen, TUI_INVERSE, " ");
		if (here->screen == TUI_CODE && !*browser->typed && *here->search)
			tui_print(&pen, TUI_FAINT, " Enter finds the next \"%s\"", here->search);
		return;
	}
	snprintf(text, sizeof(text), "/%s", here->search);
	if (*here->search && here->screen != TUI_CODE)
		write_right(&pen, TUI_ALERT, text, 0);
	if (*browser->message)
		tui_print(&pen, TUI_STRONG, " %s", browser->message);
	else if (op_progress_describe(text, sizeof(text)))
		tui_print(&pen, TUI_WARM, " %s", text);
	else
		draw_hints(browser, &pen);
}

static void draw_panes(struct tui_browser *browser, struct tui_area area)
{
	const struct tui_place *here = tui_here(browser);
	int half = area.width / 2;

	if (here->screen != TUI_CODE || browser->single || area.width < TUI_SPLIT_WIDTH ||
	    tui_list(browser)->prose) {
		tui_draw_pane(browser, here->pane, area);
		return;
	}
	tui_draw_pane(browser, TUI_SOURCE, (struct tui_area){ area.y, 0, area.height, half });
	for (int y = area.y; y < area.y + area.height; y++)
		tui_write(&(struct tui_pen){ y, half, .end = half + 1 }, TUI_FAINT,
			  tui_sign("\u2502", "|"));
	tui_draw_pane(browser, TUI_ASSEMBLY,
		      (struct tui_area){ area.y, half + 1, area.height, area.width - half - 1 });
}

/* Until the first key, the first warning has a row of its own. */
static bool draw_banner(const struct tui_browser *browser, int y)
{
	struct tui_pen pen = row_at(y);

	op_vec_each(notice, &browser->loader.snapshot->notices) {
		if (browser->touched || !tui_is_warning(*notice))
			continue;
		write_right(&pen, TUI_ALERT, "! shows more", 20);
		tui_write(&pen, TUI_PLAIN, " ");
		tui_write_part(&pen, TUI_WARM, *notice, strcspn(*notice, "\n"), 0);
		return true;
	}
	return false;
}

void tui_draw(struct tui_browser *browser)
{
	int height = tui_terminal_height();
	bool title = height >= TITLE_HEIGHT, trail = height >= TRAIL_HEIGHT;
	bool footer = height >= FOOTER_HEIGHT || (browser->typing && height > 1);

	tui_terminal_erase();
	if (title)
		draw_title(browser, !trail);
	if (trail)
		draw_trail(browser);
	bool banner = height >= BANNER_HEIGHT && draw_banner(browser, height - 2);

	draw_panes(browser,
		   (struct tui_area){ title + trail, 0, height - title - trail - banner - footer,
				      tui_terminal_width() });
	if (footer)
		draw_footer(browser, height - 1);
	tui_terminal_show();
}
