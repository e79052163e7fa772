// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes untrusted text into one row of the screen. Control codes, invalid UTF-8 and characters
 * that the locale cannot show become \xNN.
 */
#pragma once

#include "pp/tui/terminal.h"

struct tui_pen {
	int y, x;
	int end;       /* the first column that is not to be written */
	bool selected; /* every style becomes TUI_INVERSE */
};

/* Leaves out the first `skip` columns of the text, and marks it if it is cut at the end. */
void tui_write_part(struct tui_pen *pen, enum tui_style style, const char *text, size_t size,
		    int skip);
void tui_write(struct tui_pen *pen, enum tui_style style, const char *text);
OP_PRINTF(3, 4) void tui_print(struct tui_pen *pen, enum tui_style style, const char *format, ...);
/* Blanks up to that column. */
void tui_pad(struct tui_pen *pen, int x);

int tui_text_width(const char *text);
/* The bytes that fill at most so many columns, but at least one character. */
size_t tui_text_fit(const char *text, size_t size, int width);
/* The first in a Unicode locale. */
const char *tui_sign(const char *unicode, const char *ascii);
