// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/pen.h"

#include <stdarg.h>
#include <string.h>

#include "libop/base/text.h"

enum {
	TAB_WIDTH = 4,
	MAX_MARKS = 3, /* that combine with one character */
};

/* What some bytes look like. Either it is one character with its marks, or all of it is ASCII. */
struct glyph {
	wchar_t text[8];
	size_t size;
	int width;
};

/* The columns of the first character, or -1 if it cannot be shown. */
static int decode(const char *text, size_t size, wchar_t *character, size_t *length)
{
	*length = size ? op_printable_length(text, size) : 0;
	if (!*length || (*length > 1 && !tui_terminal_is_unicode()) ||
	    mbrtowc(character, text, *length, &(mbstate_t){ 0 }) != *length)
		return -1;
	return wcwidth(*character);
}

static struct glyph glyph_of(const char *text, size_t size, int column)
{
	struct glyph glyph = { 0 };
	size_t length;
	wchar_t mark;

	glyph.width = decode(text, size, glyph.text, &glyph.size);
	if (glyph.width <= 0) {
		glyph.size = 1;
		glyph.width = *text == '\t' ? swprintf(glyph.text, OP_COUNT(glyph.text), L"%*s",
						       TAB_WIDTH - column % TAB_WIDTH, "")
					    : swprintf(glyph.text, OP_COUNT(glyph.text), L"\\x%02x",
						       (uint8_t)*text);
		return glyph;
	}
	for (size_t i = 1;
	     i <= MAX_MARKS && decode(text + glyph.size, size - glyph.size, &mark, &length) == 0;
	     i++) {
		glyph.text[i] = mark;
		glyph.size += length;
	}
	return glyph;
}

static void put(struct tui_pen *pen, enum tui_style style, const wchar_t *text, int width)
{
	tui_terminal_put(pen->y, pen->x, pen->selected ? TUI_INVERSE : style, text);
	pen->x += width;
}

void tui_pad(struct tui_pen *pen, int x)
{
	while (pen->x < OP_MIN(x, pen->end))
		put(pen, TUI_PLAIN, L" ", 1);
}

void tui_write_part(struct tui_pen *pen, enum tui_style style, const char *text, size_t size,
		    int skip)
{
	int column = 0, origin = pen->x - skip;

	for (size_t at = 0; at < size && pen->x < pen->end;) {
		struct glyph glyph = glyph_of(text + at, size - at, column);

		at += glyph.size;
		column += glyph.width;
		if (column - glyph.width < skip) {
			tui_pad(pen, origin + column);
		} else if (pen->x + glyph.width + (at < size) <= pen->end) {
			put(pen, style, glyph.text, glyph.width);
		} else {
			put(pen, style, tui_terminal_is_unicode() ? L"\u2026" : L"~", 1);
			tui_pad(pen, pen->end);
		}
	}
}

void tui_write(struct tui_pen *pen, enum tui_style style, const char *text)
{
	tui_write_part(pen, style, text, strlen(text), 0);
}

void tui_print(struct tui_pen *pen, enum tui_style style, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	tui_write(pen, style, text);
}

int tui_text_width(const char *text)
{
	int width = 0;

	for (size_t at = 0, size = strlen(text); at < size;) {
		struct glyph glyph = glyph_of(text + at, size - at, width);

		at += glyph.size;
		width += glyph.width;
	}
	return width;
}

size_t tui_text_fit(const char *text, size_t size, int width)
{
	size_t at = 0;

	for (int column = 0; at < size;) {
		struct glyph glyph = glyph_of(text + at, size - at, column);

		column += glyph.width;
		if (at && column > width)
			break;
		at += glyph.size;
	}
	return at;
}

const char *tui_sign(const char *unicode, const char *ascii)
{
	return tui_terminal_is_unicode() ? unicode : ascii;
}
