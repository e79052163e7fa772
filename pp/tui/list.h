// SPDX-License-Identifier: GPL-2.0-or-later
/* What one pane shows, and a place in it. */
#pragma once

#include "pp/model/profile.h"

enum {
	TUI_COLUMNS = 2
};

enum tui_line_kind {
	TUI_ITEM,
	TUI_SUBJECT, /* an item that stands out */
	TUI_HEADING, /* the cursor passes over this and the next */
	TUI_REMARK,
};

/* Its texts belong to the list, the snapshot or the listing. */
struct tui_line {
	enum tui_line_kind kind;
	uint64_t key;	 /* finds it again in a later list */
	uint64_t target; /* the key of the image or function that it leads to, or 0 */
	struct pp_tally cells[TUI_COLUMNS];

	const char *text;
	size_t size;
	const char *detail; /* a table's last column; in code, the pane's title. May be NULL */
	bool inlined;

	bool numbered;
	uint64_t number;	      /* of a source line or thread; or an address */
	uint64_t link;		      /* a thread's process, or the address that a jump goes to */
	const char *file;	      /* of a source line */
	const struct pp_frame *frame; /* of an instruction */
};

struct tui_column {
	const char *title; /* NULL if it is not used */
	struct pp_tally whole;
	bool relative; /* it repeats the samples of the first, as a share of something else */
};

/* A zeroed one is empty. */
struct tui_list {
	OP_VEC(struct tui_line) lines;
	struct tui_column columns[TUI_COLUMNS];
	const char *title, *detail_title, *number_title;
	bool hexadecimal;
	bool prose; /* it has no cursor */

	struct op_pool texts;
	bool failed; /* for lack of memory */
};

/* A line without a size gets that of its text, which may be NULL. */
void tui_list_add(struct tui_list *list, struct tui_line line);
/* A text that lasts as long as the list. */
OP_PRINTF(2, 3) const char *tui_list_text(struct tui_list *list, const char *format, ...);
/* Adds text that may have newlines, in lines that fit. */
void tui_list_wrap(struct tui_list *list, enum tui_line_kind kind, const char *text, int width);
void tui_list_free(struct tui_list *list);

static inline bool tui_is_item(const struct tui_line *line)
{
	return line->kind == TUI_ITEM || line->kind == TUI_SUBJECT;
}

/* Whether the text holds the word, in either case. */
bool tui_text_has(const char *text, size_t size, const char *word);

struct tui_cursor {
	size_t at, top;
	uint64_t key; /* of its line; 0 until it is placed, and so long it stays on the first */
	bool centres; /* at the next scroll */
};

/* NULL unless it is on an item. */
const struct tui_line *tui_cursor_line(const struct tui_cursor *cursor,
				       const struct tui_list *list);
/* Goes to the item that is nearest to that line, by preference onwards or backwards. */
void tui_cursor_set(struct tui_cursor *cursor, const struct tui_list *list, size_t at,
		    bool onwards);
void tui_cursor_move(struct tui_cursor *cursor, const struct tui_list *list, long lines);
/* Finds its line in a list that has been made anew. */
void tui_cursor_restore(struct tui_cursor *cursor, const struct tui_list *list);
/* Moves `top` as little as it takes to show the cursor in so many rows. */
void tui_cursor_scroll(struct tui_cursor *cursor, const struct tui_list *list, size_t rows);
