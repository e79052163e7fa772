// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/browser.h"

#include <stdarg.h>

#include "pp/tui/terminal.h"

void tui_say(struct tui_browser *browser, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(browser->message, sizeof(browser->message), format, args);
	va_end(args);
}

void tui_explain(struct tui_list *list, const char *text)
{
	list->prose = true;
	tui_list_add(list, (struct tui_line){ 0 });
	tui_list_wrap(list, TUI_ITEM, text, tui_terminal_width() - 2);
}

const struct tui_listing *tui_open_listing(const struct tui_browser *browser)
{
	const struct tui_listing *listing = browser->loader.listing;

	return listing && listing->key == browser->loader.function ? listing : NULL;
}

static void choose_event(struct tui_browser *browser)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const struct pp_profile *choices = snapshot->choices;

	browser->choice = 0;
	for (uint32_t i = 0; choices && i < choices->classes.len; i++)
		if (tui_event_key(choices->classes.at[i].event) == browser->event)
			browser->choice = i;
	if (choices)
		browser->event = tui_event_key(choices->classes.at[browser->choice].event);
	browser->class = snapshot->error.code ? TUI_ABSENT : snapshot->classes[browser->choice];
}

/* NULL if the screen can be shown. */
static const char *obstacle(const struct tui_browser *browser)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	enum tui_screen screen = tui_here(browser)->screen;

	if (screen > TUI_THREADS || (screen == TUI_THREADS && snapshot->choices))
		return NULL;
	if (!tui_loader_has_filter(&browser->loader))
		return "Reading the samples...";
	if (tui_loader_awaits_samples(&browser->loader))
		return snapshot->error.code == ENOENT
			       ? "Waiting for the first samples..."
			       : "Waiting for samples that match the specification...";
	if (snapshot->error.code == PP_NO_MATCH && snapshot->choices)
		return "The chosen threads have no samples in the session as it is now. Press t.";
	if (snapshot->error.code)
		return snapshot->error.message;
	if (browser->class == TUI_ABSENT)
		return "The chosen threads have no samples of this event. Press e or t for others.";
	return NULL;
}

static uint64_t open_function(const struct tui_browser *browser)
{
	const struct tui_place *place = tui_here(browser);

	while (place->screen > TUI_CODE)
		place--;
	return place->screen == TUI_CODE ? place->subject : 0;
}

void tui_browser_update(struct tui_browser *browser)
{
	static void (*const fill[TUI_SCREENS])(struct tui_browser *) = {
		[TUI_IMAGES] = tui_list_images,	  [TUI_SYMBOLS] = tui_list_symbols,
		[TUI_CALLS] = tui_list_calls,	  [TUI_CODE] = tui_list_code,
		[TUI_THREADS] = tui_list_threads, [TUI_NOTICES] = tui_list_notices,
		[TUI_HELP] = tui_list_help,
	};
	struct tui_place *place = tui_here(browser);

	for (enum tui_pane pane = 0; pane < TUI_PANES; pane++)
		tui_list_free(&browser->lists[pane]);
	*browser->caption = '\0';
	browser->loader.function = open_function(browser);
	choose_event(browser);
	if (obstacle(browser))
		tui_explain(&browser->lists[place->pane], obstacle(browser));
	else
		fill[place->screen](browser);
	bool opens =
		place->screen == TUI_CODE && !tui_list(browser)->prose && !tui_cursor(browser)->key;

	for (enum tui_pane pane = 0; pane < TUI_PANES; pane++) {
		browser->failed |= browser->lists[pane].failed;
		if (!browser->lists[pane].prose)
			tui_cursor_restore(&place->cursors[pane], &browser->lists[pane]);
	}
	if (opens)
		tui_open_at_hottest(browser);
}

void tui_browser_enter(struct tui_browser *browser, enum tui_screen screen, uint64_t subject,
		       const char *title)
{
	struct tui_place place = { screen, .subject = subject };

	op_copy_text(place.title, sizeof(place.title), title);
	if (screen == TUI_CALLS)
		place.cursors[0] = (struct tui_cursor){ .key = subject, .centres = true };
	browser->failed |= op_vec_push(&browser->places, place) != 0;
	if (browser->places.len)
		tui_browser_update(browser);
}

void tui_browser_leave(struct tui_browser *browser)
{
	browser->places.len -= browser->places.len > 1;
	tui_browser_update(browser);
}

void tui_browser_free(struct tui_browser *browser)
{
	for (enum tui_pane pane = 0; pane < TUI_PANES; pane++)
		tui_list_free(&browser->lists[pane]);
	op_vec_free(&browser->places);
	tui_loader_free(&browser->loader);
}
