// SPDX-License-Identifier: GPL-2.0-or-later
/* The screens that are prose: the notices, and the help. */
#include <inttypes.h>

#include "libop/base/clock.h"
#include "pp/tui/browser.h"
#include "pp/tui/terminal.h"

enum {
	KEYS_WIDTH = 14
};

static void add_paragraph(struct tui_list *list, enum tui_line_kind kind, const char *text)
{
	tui_list_wrap(list, kind, text, tui_terminal_width() - 2);
}

static void add_heading(struct tui_list *list, const char *text)
{
	if (list->lines.len)
		tui_list_add(list, (struct tui_line){ 0 });
	tui_list_add(list, (struct tui_line){ TUI_HEADING, .text = text });
}

static void add_notices(struct tui_list *list, const struct op_list *notices)
{
	op_vec_each(notice, notices) {
		if (notice > notices->at)
			tui_list_add(list, (struct tui_line){ 0 });
		add_paragraph(list, tui_is_warning(*notice) ? TUI_SUBJECT : TUI_ITEM, *notice);
	}
}

static void add_fact(struct tui_list *list, const char *name, const char *value)
{
	if (*value)
		add_paragraph(list, TUI_ITEM, tui_list_text(list, "%-9s%s", name, value));
}

static void add_recording(struct tui_list *list, const struct pp_profile *profile)
{
	const struct op_recording *recording = profile->recording;
	time_t start = recording ? (time_t)(recording->start_time / OP_SECOND) : 0;
	struct tm date;
	char text[64];

	add_heading(list, "The recording");
	op_vec_each(session, &profile->sessions)
		add_fact(list, "Session", *session);
	add_fact(list, "Samples",
		 tui_list_text(list, "%" PRIu64 " read, %" PRIu64 " selected",
			       profile->reader.samples, profile->selected));
	if (!recording)
		return;
	add_fact(list, "Command", recording->command);
	if (start && localtime_r(&start, &date) && strftime(text, sizeof(text), "%F %T %Z", &date))
		add_fact(list, "Started", text);
	add_fact(list, "Tool", recording->tool);
	add_fact(list, "Host", recording->host);
	add_fact(list, "CPU", recording->cpu_model);
	add_fact(list, "Kernel", recording->kernel_release);
}

void tui_list_notices(struct tui_browser *browser)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const struct tui_listing *listing = tui_open_listing(browser);
	struct tui_list *list = browser->lists;

	list->prose = true;
	if (listing && listing->notices.len) {
		add_heading(list, "About this function");
		add_notices(list, &listing->notices);
	}
	add_heading(list, "About the profile");
	add_notices(list, &snapshot->notices);
	if (!snapshot->notices.len)
		add_paragraph(list, TUI_ITEM, "There are no notices.");
	add_recording(list, &snapshot->profile);
}

void tui_list_help(struct tui_browser *browser)
{
	static const struct {
		const char *keys; /* NULL for a heading */
		const char *text;
	} entries[] = {
		{ NULL, "Moving" },
		{ "Up Down k j", "one line; PgUp, PgDn, Home and End go further" },
		{ "Enter Right", "open: an image, then a symbol's calls, then its code" },
		{ "Left Esc", "go back" },
		{ "a c", "the code, or the calls, of the selected function" },
		{ "i l", "start again from the images, or from all symbols" },
		{ "< >", "scroll long names and lines sideways" },
		{ "q", "quit; here, go back" },
		{ NULL, "Choosing" },
		{ "/", "search; in code, / and Enter find the next match" },
		{ "s r", "sort by the next column; reverse the order" },
		{ "t", "choose a thread with Enter, or its process with P" },
		{ "e", "the next event" },
		{ "!", "notices: lost samples, cut stacks, missing files" },
		{ NULL, "In code" },
		{ "n N", "the next hottest line, and the one before" },
		{ "Tab", "from source to assembly, and back" },
		{ "v", "side by side, or one at a time" },
		{ "Enter", "follow a jump or a call" },
		{ NULL, "While recording" },
		{ "p", "pause the updates, or go on; the recording is not affected" },
		{ "u", "update now" },
		{ NULL, "Columns" },
		{ "Self", "the share of all samples that fell in this very code" },
		{ "Total", "with those of the code that is called or inlined there" },
		{ "Of this", "a caller's or callee's share of the function's total" },
	};
	struct tui_list *list = browser->lists;

	list->prose = true;
	for (size_t i = 0; i < OP_COUNT(entries); i++) {
		if (entries[i].keys)
			add_paragraph(list, TUI_ITEM,
				      tui_list_text(list, "  %-*s%s", KEYS_WIDTH, entries[i].keys,
						    entries[i].text));
		else
			add_heading(list, entries[i].text);
	}
}
