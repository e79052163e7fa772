// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/html/viewer.h"

/* The policy makes the browser refuse any request, whatever the page may hold. */
static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n<title>Oprism</title>\n";

void pp_viewer_print(const struct pp_viewer *viewer, const struct pp_block *blocks, size_t count,
		     FILE *out)
{
	fprintf(out, "%s<style>\n%s</style>\n</head>\n<body>\n%s", head, viewer->style,
		viewer->body);
	for (size_t i = 0; i < count; i++) {
		if (i == viewer->early)
			fprintf(out, "<script>\n%s</script>\n", viewer->script);
		pp_block_print(&blocks[i], viewer->ids[i], out);
	}
	fputs("<p id=\"end\" hidden></p>\n</body>\n</html>\n", out);
}
