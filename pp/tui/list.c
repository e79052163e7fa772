// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/list.h"

#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include "pp/tui/pen.h"

enum {
	SCROLL_MARGIN = 2 /* keeps the heading above an item in sight */
};

void tui_list_add(struct tui_list *list, struct tui_line line)
{
	line.text = line.text ?: "";
	line.size = line.size ?: strlen(line.text);
	list->failed |= op_vec_push(&list->lines, line) != 0;
}

const char *tui_list_text(struct tui_list *list, const char *format, ...)
{
	op_auto_free char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	const char *kept = text ? op_pool_string(&list->texts, text) : NULL;

	list->failed |= !kept;
	return kept ?: "";
}

void tui_list_wrap(struct tui_list *list, enum tui_line_kind kind, const char *text, int width)
{
	while (*text) {
		size_t rest = strcspn(text, "\n"), size = tui_text_fit(text, rest, width);
		const char *blank = size < rest ? memrchr(text + 1, ' ', size) : NULL;

		size = blank ? (size_t)(blank - text) : size;
		tui_list_add(list, (struct tui_line){ kind, .text = size ? text : NULL, size });
		text += size + (text[size] == ' ' || text[size] == '\n');
	}
}

void tui_list_free(struct tui_list *list)
{
	op_vec_free(&list->lines);
	op_pool_free(&list->texts);
	*list = (struct tui_list){ 0 };
}

bool tui_text_has(const char *text, size_t size, const char *word)
{
	size_t length = strlen(word);

	for (size_t at = 0; at + length <= size; at++)
		if (strncasecmp(text + at, word, length) == 0)
			return true;
	return false;
}

const struct tui_line *tui_cursor_line(const struct tui_cursor *cursor, const struct tui_list *list)
{
	if (list->prose || cursor->at >= list->lines.len)
		return NULL;
	return tui_is_item(&list->lines.at[cursor->at]) ? &list->lines.at[cursor->at] : NULL;
}

/* Past the end if there is none. */
static size_t next_item(const struct tui_list *list, size_t at, bool onwards)
{
	while (at < list->lines.len && !tui_is_item(&list->lines.at[at]))
		at = onwards ? at + 1 : at - 1;
	return at;
}

void tui_cursor_set(struct tui_cursor *cursor, const struct tui_list *list, size_t at, bool onwards)
{
	at = OP_MIN(at, list->lines.len - 1);
	size_t item = next_item(list, at, onwards);

	if (item >= list->lines.len)
		item = next_item(list, at, !onwards);
	if (item >= list->lines.len)
		return;
	cursor->at = item;
	cursor->key = list->lines.at[item].key;
}

void tui_cursor_move(struct tui_cursor *cursor, const struct tui_list *list, long lines)
{
	size_t from = list->prose ? cursor->top : cursor->at;
	size_t to = lines < 0 ? from - OP_MIN(from, (size_t)-lines) : from + (size_t)lines;

	if (list->prose)
		cursor->top = OP_MIN(to, list->lines.len);
	else
		tui_cursor_set(cursor, list, to, lines > 0);
}

void tui_cursor_restore(struct tui_cursor *cursor, const struct tui_list *list)
{
	if (!cursor->key) {
		cursor->at = next_item(list, 0, true);
		return;
	}
	for (size_t at = 0; at < list->lines.len; at++) {
		if (list->lines.at[at].key == cursor->key) {
			cursor->at = at;
			return;
		}
	}
	tui_cursor_set(cursor, list, cursor->at, true);
}

void tui_cursor_scroll(struct tui_cursor *cursor, const struct tui_list *list, size_t rows)
{
	size_t margin = OP_MIN(rows / 4, (size_t)SCROLL_MARGIN), at = cursor->at;

	if (!list->prose && !tui_cursor_line(cursor, list))
		return;
	if (!list->prose) {
		if (cursor->centres &&
		    (at < cursor->top + margin || at + margin >= cursor->top + rows))
			cursor->top = at - OP_MIN(at, rows / 2);
		cursor->top = OP_MIN(cursor->top, at - OP_MIN(at, margin));
		if (at + margin >= cursor->top + rows)
			cursor->top = at + margin + 1 - rows;
	}
	cursor->top = OP_MIN(cursor->top, list->lines.len - OP_MIN(list->lines.len, rows));
	cursor->centres = false;
}
