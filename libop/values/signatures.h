// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out which values of a function to capture: from -A and -R, from DWARF, or from a table. */
#pragma once

#include "libop/base/pool.h"
#include "libop/image/binary.h"
#include "libop/values/capture.h"

struct op_signatures;

/* NULL without memory. */
struct op_signatures *op_signatures_new(void);
void op_signatures_free(struct op_signatures *signatures);

/* -a */
void op_signatures_want_all(struct op_signatures *signatures);
/* The value of -A, or of -R if `result`. */
int op_signatures_add(struct op_signatures *signatures, const char *text, bool result,
		      struct op_error *error);
/* Warns of each -A or -R that has matched no function. */
void op_signatures_warn_unused(const struct op_signatures *signatures);

/*
 * Makes this the binary that op_signatures_find() answers for, until the next call; NULL for none.
 * Its DWARF is read only once it is needed.
 */
void op_signatures_use(struct op_signatures *signatures, const struct op_binary *binary);

struct op_signature_query {
	const char *name, *short_name; /* mangled, and from op_short_name() */
	uint64_t address;	       /* at link time; 0 for a call through the PLT */
};

/* Sets *shape to 0, and the counts too, if nothing is to be captured. -1 without memory. */
int op_signatures_find(struct op_signatures *signatures, const struct op_signature_query *query,
		       struct op_captures *captures, uint32_t *shape);
/* Every shape so far, by ID, as the file stores them. A shape may name earlier ones. */
const struct op_pool *op_signatures_shapes(const struct op_signatures *signatures);
