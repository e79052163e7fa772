// SPDX-License-Identifier: GPL-2.0-or-later
/* What comes before and after the samples of an XML report. */
#pragma once

#include "pp/view/xml.h"

/* The samples of one class at one address, under one <symbol>. */
struct pp_xml_detail {
	const struct pp_entry *entry;
	uint32_t class;
	uint64_t count;
};

struct pp_xml_symbol {
	const struct pp_symbol *symbol;
	OP_VEC(struct pp_xml_detail) details;
};

/* Zero it, and set the first two members. */
struct pp_xml {
	const struct pp_view *view;
	const struct pp_xml_options *options;

	bool names_classes;
	struct op_map ids;		      /* by symbol, plus 1 */
	OP_VEC(struct pp_xml_symbol) symbols; /* by ID, in the order of their first mention */
};

/* Prints ` NAME="VALUE"`. */
void pp_xml_attribute(FILE *out, const char *name, const char *value);
void pp_xml_count(const struct pp_xml *xml, size_t class, uint64_t count, bool always_classed);

/* Up to and with the classes. */
void pp_xml_head(struct pp_xml *xml);
/* From the symbol table to the end. -1 without memory. */
int pp_xml_tables(const struct pp_xml *xml);
