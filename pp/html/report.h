// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The parts of the one-file report. Each writes blocks of data, whose layout is described where
 * pp/web/report reads it: in profile.js, and for the code in listings.js.
 */
#pragma once

#include "pp/export/export.h"

struct pp_html {
	const struct pp_export *export;
	const struct pp_profile *profile;

	/* Only what a selected sample passes through is in the report, under these numbers. */
	uint32_t *node_numbers;			   /* by node; 0 if it is left out */
	uint32_t nodes;				   /* with the top */
	uint32_t *call_numbers, *function_numbers; /* from 1; 0 if it is left out */
	OP_VEC(const struct pp_call *) calls;
	OP_VEC(const struct pp_entry *) functions;

	/* Filled with the samples: */
	struct op_pool lanes; /* of struct pp_lane */
	OP_VEC(uint64_t) lane_counts;
	uint64_t start, origin; /* the timeline's zero, and its first tick; 0 without times */
	uint64_t tick;		/* in nanoseconds */
};

/* All that the viewer can filter by, but for time. */
struct pp_lane {
	uint32_t class, thread, cpu, state;
};

/* These return -1 without memory. */

/* Fills the numbers of a report whose first two members are set. */
int pp_html_number(struct pp_html *html);
void pp_html_free(struct pp_html *html);

/* As varints: the tree of calls, with enough for a first view; and the samples by time. */
int pp_html_write_samples(struct pp_html *html, FILE *tree, FILE *rows);
/* Names, recordings and notices, as JSON. It needs the others to be written. */
int pp_html_write_facts(const struct pp_html *html, FILE *out);

/* Assembly and source, as lines of JSON. */
int pp_html_write_code(const struct pp_html *html, FILE *out, struct op_error *error);
