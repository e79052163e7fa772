// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/tui.h"

#include "libop/base/progress.h"
#include "pp/tui/browser.h"
#include "pp/tui/terminal.h"
#include "pp/view/selection.h"

static enum tui_sort first_sort(const struct pp_report *report)
{
	const struct pp_order *order = &report->command.view.order;

	if (order->count && order->keys[0] != PP_SORT_SAMPLE)
		return order->keys[0] == PP_SORT_IMAGE ? TUI_BY_IMAGE : TUI_BY_NAME;
	return report->stacks == PP_CHILDREN ? TUI_BY_TOTAL : TUI_BY_SELF;
}

static void begin(struct tui_browser *browser, const struct pp_report *report)
{
	tui_browser_enter(browser, TUI_IMAGES, 0, "Images");
	if (report->symbols && !browser->failed)
		tui_browser_enter(browser, TUI_SYMBOLS, 0, "All symbols");
}

/* Keys come before a job's results, so that they act on what the user has seen. */
static int interact(struct tui_browser *browser, struct op_error *error)
{
	while (!browser->failed && !browser->quits) {
		int key = tui_terminal_key();

		if (key != TUI_NO_KEY) {
			tui_take_key(browser, key);
			continue;
		}
		if (tui_loader_collect(&browser->loader))
			tui_browser_update(browser);
		if (tui_loader_tend(&browser->loader, error))
			return -1;
		tui_draw(browser);
		if (!tui_loader_wait(&browser->loader))
			return op_fail(error, EIO, "the terminal has gone");
	}
	return browser->failed ? op_fail_memory(error) : 0;
}

int pp_tui_run(struct pp_report *report, bool *abandoned, struct op_error *error)
{
	struct pp_command *command = &report->command;
	/* An abandoned job goes on using it. */
	static struct tui_browser browser;
	op_auto_buf struct op_buf selection = { 0 };

	if (tui_terminal_check(error) || pp_command_prepare(command, error))
		return -1;
	report->sources.root = command->request.search.root;
	pp_describe_selection(&selection, &command->request, &command->terms);
	browser = (struct tui_browser){ &command->view,
					op_buf_text(&selection),
					{ &command->request, .sources = &report->sources },
					.sort = first_sort(report),
					.reverse = command->view.order.reverse };
	int result = tui_loader_begin(&browser.loader, error) ?: tui_terminal_open(error);

	if (!result) {
		op_progress_divert();
		begin(&browser, report);
		result = interact(&browser, error);
		tui_terminal_close();
	}
	*abandoned = browser.loader.busy;
	tui_browser_free(&browser);
	return result;
}
