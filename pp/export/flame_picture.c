// SPDX-License-Identifier: GPL-2.0-or-later
/* The frames that show without a script. pp/web/svg/picture.js draws by the same rules. */
#include <inttypes.h>
#include <string.h>

#include "pp/export/flame.h"
#include "pp/view/quote.h"

#define GLYPH 7.25 /* the width of a character of a label */
#define PADDING 3.0
#define THINNEST_STRIP 0.25
#define THINNEST_HATCH 5.0 /* a pattern is slow to paint, and does not show in less */

enum {
	SHADES = 3,	     /* by which neighbours differ */
	FEWEST_LETTERS = 3,  /* of a name that is cut */
	LONGEST_TITLE = 300, /* of a name in a tooltip, in characters */
};

/* A mark tells the same as a colour, to those who cannot see that. */
struct style {
	const char *class, *mark, *legend;
};

static const char *const tags[PP_KINDS] = {
	[PP_KIND_USER] = "",	    [PP_KIND_KERNEL] = " [k]", [PP_KIND_JIT] = " [j]",
	[PP_KIND_INLINED] = " [i]", [PP_KIND_OFF_CPU] = "",    [PP_KIND_MARKER] = "",
};

static const struct style paints[PP_PAINTS] = {
	[PP_PAINT_NOISE] = { "noise", "", "noise" },
	[PP_PAINT_DRIFT] = { "drift", "~ ", "~ drift" },
	[PP_PAINT_SLOWER] = { "slower", "▲ ", "▲ slower" },
	[PP_PAINT_FASTER] = { "faster", "▼ ", "▼ faster" },
	[PP_PAINT_SLOWER_IN_SUM] = { "slower-in-sum", "△ ", "△ slower in sum" },
	[PP_PAINT_FASTER_IN_SUM] = { "faster-in-sum", "▽ ", "▽ faster in sum" },
};

void pp_flame_print_styles(FILE *out)
{
	fputs("<g id=\"kinds\">", out);
	for (enum pp_kind kind = 0; kind < PP_KINDS; kind++)
		fprintf(out, "%s\t%s\n", pp_kind_name(kind), tags[kind]);
	fputs("</g>\n<g id=\"paints\">", out);
	for (enum pp_paint paint = 0; paint < PP_PAINTS; paint++)
		fprintf(out, "%s\t%s\n", paints[paint].class, paints[paint].mark);
	fputs("</g>\n", out);
}

static size_t count_characters(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += ((uint8_t)*text & 0xc0) != 0x80;
	return count;
}

static void draw_key(FILE *out, double *x, unsigned top, const char *class, const char *text)
{
	double width = GLYPH * (double)count_characters(text) + 4 * PADDING;

	fprintf(out,
		"<g class=\"key %s\"><rect x=\"%.0f\" y=\"%u\" width=\"%.0f\" height=\"%d\"/>"
		"<text x=\"%.0f\" y=\"%u\">%s</text></g>\n",
		class, *x, top, width, PP_FLAME_ROW - 1, *x + 2 * PADDING, top + 13, text);
	*x += width + 2 * PADDING;
}

void pp_flame_draw_legend(FILE *out, const struct pp_flame *flame, unsigned top)
{
	static const char *const kinds[PP_KINDS] = {
		[PP_KIND_USER] = "user",	 [PP_KIND_KERNEL] = "kernel [k]",
		[PP_KIND_JIT] = "JIT [j]",	 [PP_KIND_INLINED] = "inlined [i]",
		[PP_KIND_OFF_CPU] = "[off CPU]", [PP_KIND_MARKER] = "[marker]",
	};
	static const enum pp_paint order[PP_PAINTS] = {
		PP_PAINT_SLOWER,	PP_PAINT_SLOWER_IN_SUM, PP_PAINT_FASTER,
		PP_PAINT_FASTER_IN_SUM, PP_PAINT_DRIFT,		PP_PAINT_NOISE,
	};
	double x = PP_FLAME_MARGIN;

	fputs("<g id=\"legend\">\n", out);
	for (size_t i = 0; flame->compares && i < PP_PAINTS; i++)
		draw_key(out, &x, top, paints[order[i]].class, paints[order[i]].legend);
	for (enum pp_kind kind = 0; kind < PP_KINDS; kind++)
		if (!flame->compares || *tags[kind])
			draw_key(out, &x, top, flame->compares ? "plain" : pp_kind_name(kind),
				 kinds[kind]);
	draw_key(out, &x, top, "thin", "too thin");
	fputs("</g>\n", out);
}

static double width_of(const struct pp_flame *flame, const struct pp_flame_layout *layout,
		       uint32_t node)
{
	return (double)flame->total[node].new.weight * layout->scale;
}

/* Sets the rest of a layout by its first two members. Returns the number of frames. */
static size_t survey(const struct pp_flame *flame, struct pp_flame_layout *layout)
{
	const struct pp_tree *tree = &flame->frames.tree;
	size_t drawn = 0;

	*layout = (struct pp_flame_layout){ layout->scale, layout->thinnest, .rows = 1 };
	for (uint32_t rank = 1; rank < tree->nodes.len;) {
		const struct pp_node *node = pp_tree_at(tree, rank);
		double width = width_of(flame, layout, tree->ranked[rank]);
		bool deep = node->depth >= PP_FLAME_MAX_ROWS, thin = width < layout->thinnest;

		if (width > 0) {
			layout->too_deep |= deep;
			layout->has_thin |= thin;
			layout->rows = OP_MAX(layout->rows, node->depth + !deep);
		}
		drawn += !deep && !thin;
		rank = deep || thin ? node->end : rank + 1;
	}
	return drawn;
}

struct pp_flame_layout pp_flame_lay_out(const struct pp_flame *flame)
{
	struct pp_flame_layout layout = { (PP_FLAME_WIDTH - 2 * PP_FLAME_MARGIN) /
						  (double)(flame->total->new.weight ?: 1),
					  .thinnest = 1 };

	while (survey(flame, &layout) > PP_FLAME_MAX_DRAWN)
		layout.thinnest *= 2;
	return layout;
}

static void print_cut(FILE *out, const char *name, size_t room)
{
	char start[4 * LONGEST_TITLE + 1];

	if (!name[pp_text_prefix(name, room)]) {
		pp_escape_markup(out, name);
		return;
	}
	op_copy_text(start, OP_MIN(pp_text_prefix(name, room - 1) + 1, sizeof(start)), name);
	pp_escape_markup(out, start);
	fputs("…", out);
}

struct box {
	double x, width;
	uint32_t depth;
};

static void draw_rect(FILE *out, struct box box)
{
	/* The gap between neighbours must not swallow a narrow frame. */
	double gap = box.width > 3 ? 1 : box.width / 4;

	fprintf(out, "<rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\"/>", box.x,
		box.depth * PP_FLAME_ROW, box.width - gap, PP_FLAME_ROW - 1);
}

static void print_title(FILE *out, const struct pp_flame *flame, uint32_t node,
			const struct pp_label *label)
{
	const struct pp_change *total = &flame->total[node];

	fputs("<title>", out);
	print_cut(out, label->name, LONGEST_TITLE);
	fprintf(out, "%s\n%s, %" PRIu64 " %s%s", tags[label->kind],
		pp_flame_share(total->new.weight, flame->total->new.weight).text, total->new.count,
		flame->counted, total->new.count == 1 ? "" : "s");
	if (flame->compares)
		fprintf(out, ", %s", pp_flame_difference(flame, total).text);
	fputs("</title>", out);
}

static void draw_label(FILE *out, const struct pp_flame *flame, uint32_t node,
		       const struct pp_label *label, struct box box)
{
	enum pp_paint paint = flame->compares ? pp_flame_paint(flame, node) : PP_PAINT_NOISE;
	const char *mark = paints[paint].mark, *tag = tags[label->kind];
	size_t room = box.width > 2 * PADDING ? (size_t)((box.width - 2 * PADDING) / GLYPH) : 0;
	size_t taken = count_characters(mark) + strlen(tag), length = count_characters(label->name);

	if (room < taken + OP_MIN(length, FEWEST_LETTERS))
		return;
	fprintf(out, "<text x=\"%.2f\" y=\"%" PRIu32 "\">%s", box.x + PADDING,
		box.depth * PP_FLAME_ROW + 13, mark);
	print_cut(out, label->name, room - taken);
	fputs(tag, out);
	if (paint != PP_PAINT_NOISE) {
		bool own = paint == PP_PAINT_SLOWER || paint == PP_PAINT_FASTER;
		struct pp_number change =
			pp_flame_difference(flame, own ? &flame->own[node] : &flame->total[node]);

		if (room > taken + length + strlen(change.text))
			fprintf(out, " %s", change.text);
	}
	fputs("</text>", out);
}

static void draw_frame(FILE *out, const struct pp_flame *flame, uint32_t node, struct box box)
{
	static const struct pp_label all = { "all", "", .kind = PP_KIND_MARKER };
	const struct pp_label *label = node ? pp_label_of(&flame->frames, node) : &all;

	if (flame->compares)
		fprintf(out, "<g class=\"frame %s\">", paints[pp_flame_paint(flame, node)].class);
	else
		fprintf(out, "<g class=\"frame %s shade%" PRIu32 "\">", pp_kind_name(label->kind),
			flame->frames.tree.nodes.at[node].label % SHADES);
	print_title(out, flame, node, label);
	draw_rect(out, box);

	draw_label(out, flame, node, label, box);
	fputs("</g>\n", out);
}

/* One strip after the others stands for a frame's thin callees. A blank would pass for its own. */
static void draw_strip(FILE *out, const struct pp_flame *flame,
		       const struct pp_flame_layout *layout, uint32_t parent, double x)
{
	const struct pp_tree *tree = &flame->frames.tree;
	const struct pp_node *node = &tree->nodes.at[parent];
	struct box box = { x, .depth = node->depth + 1 };

	for (uint32_t rank = node->rank + 1; rank < node->end; rank = pp_tree_at(tree, rank)->end) {
		double width = width_of(flame, layout, tree->ranked[rank]);

		*(width < layout->thinnest ? &box.width : &box.x) += width;
	}
	if (box.width < THINNEST_STRIP || box.depth >= PP_FLAME_MAX_ROWS)
		return;
	fprintf(out, "<g class=\"thin%s\">", box.width < THINNEST_HATCH ? " sliver" : "");
	draw_rect(out, box);
	fputs("</g>\n", out);
}

void pp_flame_draw(FILE *out, const struct pp_flame *flame, const struct pp_flame_layout *layout)
{
	const struct pp_tree *tree = &flame->frames.tree;
	double next[PP_FLAME_MAX_ROWS + 1] = { PP_FLAME_MARGIN }; /* by depth */

	for (uint32_t rank = 0; rank < tree->nodes.len;) {
		uint32_t id = tree->ranked[rank], depth = tree->nodes.at[id].depth;
		struct box box = { next[depth], width_of(flame, layout, id), depth };

		if (depth >= PP_FLAME_MAX_ROWS || box.width < layout->thinnest) {
			rank = tree->nodes.at[id].end;
			continue;
		}
		draw_frame(out, flame, id, box);
		draw_strip(out, flame, layout, id, box.x);
		next[depth + 1] = box.x;
		next[depth] += box.width;
		rank++;
	}
}
