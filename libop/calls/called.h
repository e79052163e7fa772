// SPDX-License-Identifier: GPL-2.0-or-later
/* The functions that a trace has called, by the names that are shown. */
#pragma once

#include "libop/calls/filter.h"
#include "libop/calls/reader.h"

enum op_name_style {
	OP_NAMES_SIMPLE,
	OP_NAMES_FULL,
	OP_NAMES_MANGLED,
};

/* Of the calls for which a time is known in full. */
struct op_spread {
	uint64_t sum, min, max;
};

struct op_call_sums {
	uint64_t calls;
	uint64_t total; /* of those that no call of the same function encloses */
	struct op_spread each_total, each_self;
	uint64_t without_total, without_self; /* calls that the spreads leave out */
	uint64_t other_self;		      /* what was seen of those */
};

/* The symbols of one name. Those that are library calls are kept apart from the rest. */
struct op_called {
	struct op_call_sums sums;
	uint32_t hash;
	uint32_t name_id; /* from 1; a twin has the same */
	uint32_t flags;	  /* of its first symbol */
	uint32_t name_size;
	const char *name; /* printable */
	const struct op_calls_symbol *symbol;
	struct op_called *twin;
};

/* Zero it, and set the first two members. */
struct op_called_set {
	enum op_name_style style;
	struct op_call_filter *filter;

	OP_VEC(struct op_called *) all;
	struct op_map by_name;
	struct op_pool names, demangled;
	struct op_buf escaped;
};

/* The name of any symbol, not escaped. NULL without memory. */
const char *op_called_name(struct op_called_set *set, struct op_calls_symbol *symbol);
/* Sets the symbol's function, and what the filter says of it. -1 without memory. */
int op_called_resolve(struct op_called_set *set, struct op_calls_symbol *symbol);
void op_called_free(struct op_called_set *set);

/* Appends untrusted text as op_print_escaped() prints it. */
void op_put_printable(struct op_buf *out, const char *text, size_t size);
