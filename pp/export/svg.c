// SPDX-License-Identifier: GPL-2.0-or-later
/* A flame graph as one SVG document: a picture, and the data and scripts that bring it to life. */
#include <inttypes.h>
#include <string.h>

#include "pp/export/embed.h"
#include "pp/export/flame.h"
#include "pp/view/quote.h"

PP_EMBED(svg_style, PP_WEB_FILE("svg/flame.css"));
PP_EMBED(svg_script, PP_WEB_FILE("svg/stacks.js") PP_WEB_FILE("svg/words.js")
			     PP_WEB_FILE("svg/picture.js") PP_WEB_FILE("svg/viewer.js"));

enum {
	LINE = 17, /* of text, in pixels */
	TITLE_BASELINE = 28,
	GAP = 10,
	TITLE_COLUMNS = 100,
	COLUMNS = 140,
	LINES_ABOVE = 8, /* of notices; the rest go below the graph */
	/* libxml2 refuses a text of over 10 MB, so the data comes in pieces of about this size. */
	PIECE = 1 << 19,
};

struct page {
	const struct pp_flame *flame;
	struct pp_flame_text *text;
	struct pp_flame_layout layout;
	size_t notices_above;
	unsigned legend, graph, below, height; /* from the top */
};

static void print_start(FILE *out, const char *text, size_t size)
{
	char start[4 * COLUMNS + 1];

	op_copy_text(start, OP_MIN(size + 1, sizeof(start)), text);
	pp_escape_markup(out, start);
}

/* Prints a paragraph below `top`, unless `out` is NULL. Returns where it ends. */
static unsigned print_paragraph(FILE *out, const char *class, const char *text, unsigned top)
{
	if (out)
		fprintf(out, "<text class=\"%s\">", class);
	for (size_t size; *text; text += size) {
		size = pp_text_prefix(text, COLUMNS);
		const char *blank = text[size] ? memrchr(text, ' ', size) : NULL;

		size = blank ? (size_t)(blank + 1 - text) : size;
		top += LINE;
		if (!out)
			continue;
		fprintf(out, "<tspan x=\"%d\" y=\"%u\">", PP_FLAME_MARGIN, top);
		print_start(out, text, size);
		fputs("</tspan>", out);
	}
	if (out)
		fputs("</text>\n", out);
	return top;
}

static unsigned print_above(FILE *out, const struct page *page)
{
	const struct op_list *notices = &page->text->notices;
	unsigned top = TITLE_BASELINE + 4;

	op_vec_each(fact, &page->text->facts)
		top = print_paragraph(out, "fact", *fact, top);
	for (size_t i = 0; i < page->notices_above; i++)
		top = print_paragraph(out, "notice", notices->at[i], top);
	if (page->notices_above < notices->len)
		top = print_paragraph(out, "notice", "More notices follow the graph.", top);
	return top;
}

static unsigned print_below(FILE *out, const struct page *page)
{
	unsigned top = 0;

	for (size_t i = page->notices_above; i < page->text->notices.len; i++)
		top = print_paragraph(out, "notice", page->text->notices.at[i], top);
	return top;
}

static void print_limits(FILE *out, const struct page *page)
{
	fprintf(out, "<text id=\"limits\" x=\"%d\" y=\"%u\">", PP_FLAME_MARGIN, page->below);
	if (!page->flame->total->new.count)
		fprintf(out, "No %s is left to draw. ", page->flame->counted);
	if (page->layout.has_thin)
		fprintf(out, "Frames under %.2g%% are too thin to draw. ",
			100 * page->layout.thinnest / (PP_FLAME_WIDTH - 2 * PP_FLAME_MARGIN));
	if (page->layout.too_deep)
		fprintf(out, "Stacks go on below these %d rows. ", PP_FLAME_MAX_ROWS);
	fprintf(out, "%sOpen this file in a browser to zoom and search.</text>\n",
		page->flame->compares ? "Widths are those of new. " : "");
}

static void lay_out(struct page *page)
{
	unsigned height = 0;

	op_vec_each(notice, &page->text->notices) {
		height = print_paragraph(NULL, NULL, *notice, height);
		page->notices_above += height <= LINES_ABOVE * LINE;
	}
	page->layout = pp_flame_lay_out(page->flame);
	page->legend = print_above(NULL, page) + GAP + 2;
	page->graph = page->legend + PP_FLAME_ROW + GAP;
	page->below = page->graph + page->layout.rows * PP_FLAME_ROW + LINE;
	page->height = page->below + print_below(NULL, page) + PP_FLAME_MARGIN;
}

static void print_picture(FILE *out, struct page *page)
{
	const char *title = op_buf_text(&page->text->title);
	size_t size = pp_text_prefix(title, TITLE_COLUMNS);

	fputs("<title>", out);
	pp_escape_markup(out, title);
	fprintf(out,
		"</title>\n<style><![CDATA[\n%s]]></style>\n"
		"<pattern id=\"hatch\" width=\"4\" height=\"4\" patternUnits=\"userSpaceOnUse\">"
		"<path d=\"M-1 1l2-2M0 4l4-4M3 5l2-2\"/></pattern>\n"
		"<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		"<text id=\"heading\" x=\"%d\" y=\"%d\">",
		svg_style, PP_FLAME_MARGIN, TITLE_BASELINE);
	print_start(out, title, size);
	fprintf(out, "%s</text>\n<g id=\"above\">\n", title[size] ? "…" : "");
	print_above(out, page);
	fputs("</g>\n", out);
	pp_flame_draw_legend(out, page->flame, page->legend);
	fprintf(out, "<g id=\"graph\" transform=\"translate(0 %u)\">\n", page->graph);
	pp_flame_draw(out, page->flame, &page->layout);
	fputs("</g>\n", out);
	print_limits(out, page);
	fprintf(out, "<g id=\"below\" transform=\"translate(0 %u)\">\n", page->below);
	print_below(out, page);
	fputs("</g>\n", out);
}

/* Counts about so many bytes of data. */
static void spend(FILE *out, size_t *spent, size_t size)
{
	*spent += size;
	if (*spent < PIECE)
		return;
	fputs("</g><g>", out);
	*spent = 0;
}

/* There is one for every frame, and printf would take much of the export's time. */
static size_t print_number(FILE *out, uint64_t number, char after)
{
	char text[24], *end = text + sizeof(text), *at = end;

	*--at = after;
	do
		*--at = (char)('0' + number % 10);
	while (number /= 10);
	return fwrite_unlocked(at, 1, (size_t)(end - at), out);
}

static size_t print_change(FILE *out, const struct pp_flame *flame, const struct pp_change *change)
{
	size_t size = print_number(out, change->new.count, ' ');

	size += print_number(out, change->new.weight, ' ');
	if (flame->compares) {
		size += print_number(out, change->old.count, ' ');
		size += print_number(out, change->old.weight, ' ');
		size += (size_t)fprintf(out, "%s ", pp_verdict_name(change->verdict));
	}
	return size;
}

/* A line for each label, with tabs between its name, image, kind and any change. */
static void print_labels(FILE *out, const struct pp_flame *flame)
{
	size_t spent = 0;

	fputs("<g id=\"labels\"><g>", out);
	for (size_t i = 0; i < flame->frames.labels.len; i++) {
		const struct pp_label *label = &flame->frames.labels.at[i];

		pp_escape_markup(out, label->name);
		fputc('\t', out);
		pp_escape_markup(out, label->image);
		fprintf(out, "\t%d\t", label->kind);
		if (flame->compares)
			spent += print_change(out, flame, &flame->functions[i]);
		fputc('\n', out);
		spend(out, &spent, strlen(label->name) + strlen(label->image) + 8);
	}
	fputs("</g></g>\n", out);
}

/*
 * A line for each stack, with tabs between the number of frames that it shares with the one before,
 * the labels of the others and its samples. In a comparison its paint and its verdict with callees
 * follow, and a frame that has such a verdict gets a line even without samples.
 */
static void print_stacks(FILE *out, const struct pp_flame *flame)
{
	const struct pp_tree *tree = &flame->frames.tree;
	size_t spent = 0;
	bool begun = false;

	fputs("<g id=\"stacks\"><g>", out);
	for (uint32_t rank = 1; rank < tree->nodes.len; rank++) {
		uint32_t id = tree->ranked[rank];
		const struct pp_change *own = &flame->own[id];
		bool ends = own->new.count || own->old.count ||
			    flame->total[id].verdict != PP_VERDICT_NOISE;

		if (!flame->total[id].new.count && !flame->total[id].old.count)
			continue;
		if (!begun)
			spent += print_number(out, tree->nodes.at[id].depth - 1, '\t');
		spend(out, &spent, print_number(out, tree->nodes.at[id].label, ends ? '\t' : ' '));
		begun = !ends;
		if (!ends)
			continue;
		spent += print_change(out, flame, own);
		if (flame->compares)
			fprintf(out, "\t%d\t%s", pp_flame_paint(flame, id),
				pp_verdict_name(flame->total[id].verdict));
		fputc('\n', out);
	}
	fputs("</g></g>\n", out);
}

static void print_data(FILE *out, const struct page *page)
{
	const struct pp_flame *flame = page->flame;

	fprintf(out,
		"<metadata id=\"data\" data-unit=\"%s\" data-margin=\"%d\" data-row=\"%d\" "
		"data-rows=\"%d\" data-frames=\"%d\"",
		flame->is_time ? "time" : "events", PP_FLAME_MARGIN, PP_FLAME_ROW,
		PP_FLAME_MAX_ROWS, PP_FLAME_MAX_DRAWN);
	fprintf(out, " data-counted=\"%s\"", flame->counted);
	if (flame->compares)
		fprintf(out, " data-verdict=\"%s\" data-paint=\"%d\"",
			pp_verdict_name(flame->total->verdict), pp_flame_paint(flame, 0));
	fputs(">\n", out);
	pp_flame_print_styles(out);
	print_labels(out, flame);
	print_stacks(out, flame);
	fputs("</metadata>\n", out);
}

void pp_flame_write_svg(FILE *out, const struct pp_flame *flame, struct pp_flame_text *text)
{
	struct page page = { .flame = flame, .text = text };

	lay_out(&page);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\">\n",
		PP_FLAME_WIDTH, page.height, PP_FLAME_WIDTH, page.height);
	print_picture(out, &page);
	print_data(out, &page);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}

int pp_export_svg(const struct pp_export *export, struct op_error *error)
{
	OP_GUARD(pp_flame_free) struct pp_flame flame = { 0 };
	OP_GUARD(pp_flame_text_free) struct pp_flame_text text = { 0 };

	if (pp_flame_build(&flame, export, error))
		return -1;
	if (pp_flame_describe(&text, &flame, export->notices))
		return op_fail_memory(error);
	pp_flame_write_svg(export->out, &flame, &text);
	return 0;
}
