// SPDX-License-Identifier: GPL-2.0-or-later
/* The page: the viewer of pp/web/report, around the data. */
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

enum block {
	SAMPLES,
	CODE,
	FACTS,
};

static int write_block(struct pp_html *html, enum block block, struct op_error *error)
{
	static const char *const ids[] = { "samples-data", "code-data", "facts-data" };
	FILE *out = pp_block_open(html->export->out, ids[block], block != SAMPLES);
	int result;

	if (!out)
		return op_fail_memory(error);
	if (block == CODE)
		result = pp_html_write_code(html, out, error);
	else if (block == SAMPLES ? pp_html_write_samples(html, out)
				  : pp_html_write_facts(html, out))
		result = op_fail_memory(error);
	else
		result = 0;
	bool failed = ferror(out);

	return (fclose(out) || failed) && !result ? op_fail_memory(error) : result;
}

int pp_export_html(const struct pp_export *export, struct op_error *error)
{
	OP_GUARD(pp_html_free) struct pp_html html = { export, .profile = export->profile };

	if (pp_html_number(&html))
		return op_fail_memory(error);
	fprintf(export->out, "%s<style>\n%s</style>\n</head>\n<body>\n%s<script>\n%s</script>\n",
		head, pp_html_style, pp_html_body, pp_html_script);
	if (write_block(&html, SAMPLES, error) ||
	    (export->sources && write_block(&html, CODE, error)) ||
	    write_block(&html, FACTS, error))
		return -1;
	fputs("</body>\n</html>\n", export->out);
	return 0;
}
