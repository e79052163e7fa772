// SPDX-License-Identifier: GPL-2.0-or-later
/* The screen and the keyboard. Nothing else sees ncurses. */
#pragma once

#include <stddef.h>
#include <wchar.h>

#include "libop/base/error.h"

enum tui_style {
	TUI_PLAIN,
	TUI_FAINT,
	TUI_STRONG,
	TUI_INVERSE,
	TUI_ACCENT,
	TUI_WARM,
	TUI_HOT,
	TUI_ALERT,
	TUI_STYLES
};

/* Any other key is a byte. */
enum tui_key {
	TUI_NO_KEY = -1,
	TUI_ENTER = '\n',
	TUI_ESCAPE = 27,
	TUI_BACKSPACE = 127,
	TUI_UP = 256,
	TUI_DOWN,
	TUI_LEFT,
	TUI_RIGHT,
	TUI_PAGE_UP,
	TUI_PAGE_DOWN,
	TUI_HOME,
	TUI_END,
	TUI_RESIZE,
	TUI_OTHER_KEY,
};

#define TUI_CONTROL(letter) ((letter) - 'A' + 1)

/* Fails unless standard input and output are a terminal that can show a full screen. */
int tui_terminal_check(struct op_error *error);
/* Until it is closed, a signal that ends the process restores the terminal first. */
int tui_terminal_open(struct op_error *error);
void tui_terminal_close(void);

int tui_terminal_width(void);
int tui_terminal_height(void);
bool tui_terminal_is_unicode(void);

/* Does not wait. */
int tui_terminal_key(void);

void tui_terminal_erase(void);
void tui_terminal_put(int y, int x, enum tui_style style, const wchar_t *text);
void tui_terminal_show(void);
/* The next show sends the whole screen. */
void tui_terminal_forget(void);
