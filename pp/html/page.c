// SPDX-License-Identifier: GPL-2.0-or-later
/* The page: the viewer of pp/web/report, around the data. */
#include "libop/base/progress.h"
#include "pp/html/report.h"
#include "pp/html/viewer.h"

#define PART(name) PP_WEB_FILE("report/" name)

PP_EMBED(pp_html_style, PP_COMMON_STYLE PART("page.css") PART("lists.css"));
PP_EMBED(pp_html_body, PART("body.html"));
PP_EMBED(pp_html_script,
	 PP_COMMON_SCRIPT PART("profile.js") PART("sums.js") PART("frames.js") PART("listings.js")
		 PART("flame.js") PART("tracks.js") PART("timeline.js") PART("functions.js")
			 PART("syntax.js") PART("code.js") PART("about.js") PART("main.js"));

/* In the order of the page, which begins to draw when it has the first two. */
enum {
	FACTS,
	TREE,
	ROWS,
	CODE,
	BLOCKS
};

struct page {
	struct pp_html html;
	struct pp_block blocks[BLOCKS];
};

static void page_free(struct page *page)
{
	pp_html_free(&page->html);
	for (size_t i = 0; i < BLOCKS; i++)
		pp_block_free(&page->blocks[i]);
}

static int fill_blocks(struct page *page, size_t count, struct op_error *error)
{
	struct pp_block *blocks = page->blocks;
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Making the report");
	for (size_t i = 0; i < count; i++)
		if (pp_block_open(&blocks[i], i == FACTS || i == CODE))
			return op_fail_memory(error);
	if (pp_html_number(&page->html) ||
	    pp_html_write_samples(&page->html, blocks[TREE].in, blocks[ROWS].in))
		return op_fail_memory(error);
	if (count > CODE && pp_html_write_code(&page->html, blocks[CODE].in, error))
		return -1;
	if (pp_html_write_facts(&page->html, blocks[FACTS].in))
		return op_fail_memory(error);
	for (size_t i = 0; i < count; i++)
		if (pp_block_close(&blocks[i]))
			return op_fail_memory(error);
	return 0;
}

int pp_export_html(const struct pp_export *export, struct op_error *error)
{
	static const char *const ids[] = { "facts-data", "tree-data", "rows-data", "code-data" };
	static const struct pp_viewer viewer = { pp_html_style, pp_html_body, pp_html_script, ids,
						 ROWS };
	OP_GUARD(page_free) struct page page = { .html = { export, .profile = export->profile } };
	size_t count = export->sources ? BLOCKS : CODE;

	if (fill_blocks(&page, count, error))
		return -1;
	pp_viewer_print(&viewer, page.blocks, count, export->out);
	return 0;
}
