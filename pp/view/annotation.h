// SPDX-License-Identifier: GPL-2.0-or-later
/* What annotated source and annotated assembly share: options, the banner, margins and colour. */
#pragma once

#include "pp/model/assembly.h"
#include "pp/view/objdump.h"
#include "pp/view/sheet.h"
#include "pp/view/source_files.h"
#include "pp/view/view.h"

struct pp_annotation {
	char **command_line; /* for the banner; ends with NULL */
	bool source, assembly, inclusive;
	uint64_t context; /* the lines to show on each side of a sampled one */
	char *output_dir; /* or NULL for the view's stream */
	struct pp_source_search sources;
	struct pp_objdump objdump;
};

void pp_annotation_free(struct pp_annotation *annotation);
void pp_print_banner(const struct pp_view *view, const struct pp_annotation *annotation);
/* A count and a share for each class. */
void pp_print_cells(const struct pp_view *view, const struct pp_tally *cells);
/* A function's cells, followed by its inclusive ones if it has any. */
void pp_print_total(const struct pp_view *view, const struct pp_row *function);

/* A stream of annotated lines. */
struct pp_page {
	struct pp_view view;
	const struct pp_annotation *annotation;
	bool terminal, colourful;
	bool coloured; /* the line that has begun */
	size_t parent; /* in a sheet, the row of the file or function */
};

/* The cells of a line; NULL leaves them blank. */
struct pp_margin {
	const struct pp_tally *own, *inclusive;
};

struct pp_page pp_page_on(const struct pp_view *view, const struct pp_annotation *annotation,
			  FILE *out);
void pp_print_columns(const struct pp_page *page, struct pp_margin margin);
/* Adds a row to the view's sheet, in place of a line. Returns its ID. */
size_t pp_page_record(const struct pp_page *page, struct pp_record record, struct pp_margin margin);
/* Prints all that stands before a line's text. A line with samples needs pp_end_line(). */
void pp_begin_line(struct pp_page *page, struct pp_margin margin);
void pp_end_line(struct pp_page *page, const char *newline);
/* Unchanged, except on a terminal. */
void pp_print_source_text(const struct pp_page *page, const char *text, size_t size);
