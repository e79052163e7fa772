// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A flame graph. flame.c has its numbers, flame_text.c its words, flame_picture.c what shows
 * without a script, and svg.c the document, with the data from which pp/web/svg draws it again.
 */
#pragma once

#include "pp/export/export.h"
#include "pp/export/frames.h"
#include "pp/model/changes.h"
#include "pp/view/format.h"

/* In pixels. */
enum {
	PP_FLAME_WIDTH = 1200,
	PP_FLAME_MARGIN = 12,
	PP_FLAME_ROW = 18,
};

enum {
	PP_FLAME_MAX_ROWS = 300,
	PP_FLAME_MAX_DRAWN = 10000, /* frames */
};

/* The colour of a frame in a comparison. */
enum pp_paint {
	PP_PAINT_NOISE,
	PP_PAINT_DRIFT,
	PP_PAINT_SLOWER, /* by its own samples */
	PP_PAINT_FASTER,
	/* With its callees; or its function is, and the frame has gone the same way. */
	PP_PAINT_SLOWER_IN_SUM,
	PP_PAINT_FASTER_IN_SUM,
	PP_PAINTS
};

struct pp_flame {
	const struct pp_export *export;
	struct pp_frames frames;
	bool compares;
	bool is_time;	     /* the weights are nanoseconds */
	const char *counted; /* "sample" or "call" */
	/* By node. With one profile, only `new` is filled.  */
	struct pp_change *own, *total;
	struct pp_change *functions; /* by label, in a comparison: their own samples */
};

/* Fills a zeroed graph. */
int pp_flame_build(struct pp_flame *flame, const struct pp_export *export, struct op_error *error);
/* For a graph that comes from no profile: fill its frames, make room, fill `own`, and sum up. */
int pp_flame_make_room(struct pp_flame *flame);
void pp_flame_sum_up(struct pp_flame *flame);
void pp_flame_free(struct pp_flame *flame);
/* The label that owns a node's own samples. For a wait's marker, it is the caller's. */
uint32_t pp_flame_owner(const struct pp_flame *flame, uint32_t node);
enum pp_paint pp_flame_paint(const struct pp_flame *flame, uint32_t node);

/* "1.25 s" or "1250 events" */
struct pp_number pp_flame_amount(const struct pp_flame *flame, double weight);
/* The same with a sign, from old to new. */
struct pp_number pp_flame_difference(const struct pp_flame *flame, const struct pp_change *change);
struct pp_number pp_flame_share(uint64_t part, uint64_t whole);

/* What stands around the graph, unescaped. */
struct pp_flame_text {
	struct op_buf title;
	struct op_list facts, notices;
};

/* -1 without memory. */
int pp_flame_describe(struct pp_flame_text *text, const struct pp_flame *flame,
		      const struct op_list *notices);
void pp_flame_text_free(struct pp_flame_text *text);

void pp_flame_write_svg(FILE *out, const struct pp_flame *flame, struct pp_flame_text *text);

/* Which frames the picture has. */
struct pp_flame_layout {
	double scale;	 /* pixels for each unit of weight */
	double thinnest; /* in pixels */
	unsigned rows;
	bool has_thin, too_deep;
};

struct pp_flame_layout pp_flame_lay_out(const struct pp_flame *flame);
void pp_flame_draw(FILE *out, const struct pp_flame *flame, const struct pp_flame_layout *layout);
void pp_flame_draw_legend(FILE *out, const struct pp_flame *flame, unsigned top);
/* Prints the kinds and the paints for the scripts: the class and the mark of each. */
void pp_flame_print_styles(FILE *out);
/* The bytes that the first so many characters of a text take. */
size_t pp_text_prefix(const char *text, size_t characters);
