// SPDX-License-Identifier: GPL-2.0-or-later
/* The state of the terminal view: where the user is, how they came there, and what they chose. */
#pragma once

#include "pp/tui/list.h"
#include "pp/tui/loader.h"
#include "pp/view/format.h"
#include "pp/view/view.h"

enum tui_screen {
	TUI_IMAGES,
	TUI_SYMBOLS,
	TUI_CALLS,
	TUI_CODE,
	/* These lie over one of those. */
	TUI_THREADS,
	TUI_NOTICES,
	TUI_HELP,
	TUI_SCREENS
};

/* Only code has a second. */
enum tui_pane {
	TUI_SOURCE,
	TUI_ASSEMBLY,
	TUI_PANES
};

enum tui_sort {
	TUI_BY_SELF,
	TUI_BY_TOTAL,
	TUI_BY_NAME,
	TUI_BY_IMAGE,
	TUI_SORTS
};

enum {
	TUI_SEARCH_SIZE = 128,
	TUI_SPLIT_WIDTH = 120, /* from which source and assembly fit side by side */
};

struct tui_place {
	enum tui_screen screen;
	uint64_t subject; /* the key of an image or function; 0 for all symbols */
	char title[256];
	char search[TUI_SEARCH_SIZE];
	struct tui_cursor cursors[TUI_PANES];
	enum tui_pane pane;
	int shift; /* of the texts, to the left */
};

struct tui_browser {
	const struct pp_view *options;
	const char *selection; /* as the command line made it */
	struct tui_loader loader;
	OP_VEC(struct tui_place) places; /* the last is shown */

	uint64_t event; /* its key; 0 for the first */
	enum tui_sort sort;
	bool reverse;
	bool single; /* one pane of code, even if two would fit */
	bool typing, quits, failed;
	bool touched; /* a key has been pressed */
	char typed[TUI_SEARCH_SIZE];
	bool excused;	   /* the lack of callers has been explained */
	char message[512]; /* until the next key */

	/* Made from all that by tui_browser_update(): */
	struct tui_list lists[TUI_PANES];
	uint32_t choice, class; /* the event in the snapshot's choices, and in its profile */
	char caption[512];
};

static inline struct tui_place *tui_here(const struct tui_browser *browser)
{
	return &browser->places.at[browser->places.len - 1];
}

static inline struct tui_cursor *tui_cursor(const struct tui_browser *browser)
{
	return &tui_here(browser)->cursors[tui_here(browser)->pane];
}

static inline const struct tui_list *tui_list(const struct tui_browser *browser)
{
	return &browser->lists[tui_here(browser)->pane];
}

/* Whether the screen follows `sort` and `reverse`. */
static inline bool tui_is_sorted(const struct tui_browser *browser)
{
	enum tui_screen screen = tui_here(browser)->screen;

	return screen == TUI_IMAGES || screen == TUI_SYMBOLS || screen == TUI_THREADS;
}

/* The chosen event's, of cells that may be NULL. */
static inline struct pp_tally tui_cell(const struct tui_browser *browser,
				       const struct pp_tally *cells)
{
	return cells ? cells[browser->class] : (struct pp_tally){ 0 };
}

/* browser.c */
void tui_browser_update(struct tui_browser *browser);
void tui_browser_enter(struct tui_browser *browser, enum tui_screen screen, uint64_t subject,
		       const char *title);
void tui_browser_leave(struct tui_browser *browser);
void tui_browser_free(struct tui_browser *browser);
OP_PRINTF(2, 3) void tui_say(struct tui_browser *browser, const char *format, ...);
/* Fills the list with a text, for a screen that has nothing else. */
void tui_explain(struct tui_list *list, const char *text);
/* The listing of the function that is open, or NULL. */
const struct tui_listing *tui_open_listing(const struct tui_browser *browser);

/* tables.c, code.c and pages.c fill the empty lists of a screen. */
void tui_list_images(struct tui_browser *browser);
void tui_list_symbols(struct tui_browser *browser);
void tui_list_calls(struct tui_browser *browser);
void tui_list_threads(struct tui_browser *browser);
void tui_list_code(struct tui_browser *browser);
void tui_list_notices(struct tui_browser *browser);
void tui_list_help(struct tui_browser *browser);

/* hot.c moves about in code. */
void tui_open_at_hottest(struct tui_browser *browser);
/* To the next line in order of heat, or to the one before. */
void tui_go_to_hot_line(struct tui_browser *browser, bool onwards);
/* Brings the other pane to what belongs to the cursor's line. */
void tui_align_panes(struct tui_browser *browser);
/* Whether the instruction was compiled from the source line, or inlined there. */
bool tui_belongs_to(const struct tui_line *instruction, const struct tui_line *source);

/* keys.c */
void tui_take_key(struct tui_browser *browser, int key);

/* draw.c and pane.c */
struct tui_area {
	int y, x, height, width;
};

void tui_draw(struct tui_browser *browser);
/* Its first row gets the titles of the columns, if there is room. */
void tui_draw_pane(struct tui_browser *browser, enum tui_pane pane, struct tui_area area);
/* "12.34%". Only none reads as 0.00%, and only all as 100.00%. */
struct pp_number tui_format_share(const struct pp_tally *part, const struct pp_tally *whole);
