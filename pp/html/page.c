// SPDX-License-Identifier: GPL-2.0-or-later
/* The page: the viewer of pp/web/report, around the data. */
#include "libop/base/progress.h"
#include "pp/export/embed.h"
#include "pp/html/block.h"
#include "pp/html/report.h"

#define PART(name) PP_WEB_FILE("report/" name)

PP_EMBED(pp_html_style, PART("theme.css") PART("page.css") PART("lists.css"));
PP_EMBED(pp_html_body, PART("body.html"));
PP_EMBED(pp_html_script,
	 PART("basics.js") PART("profile.js") PART("sums.js") PART("frames.js") PART("listings.js")
		 PART("list.js") PART("flame.js") PART("tracks.js") PART("timeline.js")
			 PART("functions.js") PART("syntax.js") PART("code.js") PART("about.js")
				 PART("main.js"));

/* The policy makes the browser refuse any request, whatever the page may hold. */
static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n<title>Oprism</title>\n";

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
	OP_GUARD(page_free) struct page page = { .html = { export, .profile = export->profile } };
	size_t count = export->sources ? BLOCKS : CODE;

	if (fill_blocks(&page, count, error))
		return -1;
	fprintf(export->out, "%s<style>\n%s</style>\n</head>\n<body>\n%s", head, pp_html_style,
		pp_html_body);
	for (size_t i = 0; i < count; i++) {
		if (i == ROWS)
			fprintf(export->out, "<script>\n%s</script>\n", pp_html_script);
		pp_block_print(&page.blocks[i], ids[i], export->out);
	}
	fputs("<p id=\"end\" hidden></p>\n</body>\n</html>\n", export->out);
	return 0;
}
