// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The rows of any view as JSON or CSV, in the schema of doc/schema.md. A view hands over the very
 * rows that it would have printed.
 */
#pragma once

#include "libop/disasm/disassembler.h"
#include "pp/model/changes.h"

#define PP_SCHEMA_VERSION 1

enum pp_sheet_format {
	PP_SHEET_NONE,
	PP_SHEET_JSON,
	PP_SHEET_CSV,
};

/* Fields that only some views have. */
enum pp_sheet_extra {
	PP_SHEET_TREE = 1,
	PP_SHEET_TEXT = 2,
};

/* Zero it, and set all but the last group. */
struct pp_sheet {
	enum pp_sheet_format format;
	const char *view;
	unsigned extras;
	bool no_header;
	FILE *out;
	const struct pp_profile *profile;
	const struct pp_comparison *comparison; /* or NULL */

	size_t rows;
	bool naming;	/* fields print their names, for the first line of CSV */
	bool separates; /* a comma is due before the next field */
};

/* What is NULL or 0 is null in the sheet. The tallies are by class. */
struct pp_record {
	const char *kind;
	size_t parent;
	const struct pp_image *application, *image;
	const char *symbol;
	bool inlined;
	const uint64_t *address;
	struct op_location location;
	const struct pp_tally *own, *inclusive;
	const struct pp_tally *whole; /* that percentages refer to */

	bool recursive;
	size_t same_as;
	const char *text;
	size_t text_size;
	const struct op_instruction *code;
	const struct pp_change *changes;
};

/* The fields of a row that stands for a symbol. */
struct pp_record pp_record_of(const char *kind, const struct pp_row *row,
			      const struct pp_tally *whole);

void pp_sheet_begin(struct pp_sheet *sheet);
/* Returns the row's ID. */
size_t pp_sheet_add(struct pp_sheet *sheet, struct pp_record record);
/* `notices` are what went to standard error. */
void pp_sheet_end(struct pp_sheet *sheet, const struct op_list *notices);
