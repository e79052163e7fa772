/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the source lines of addresses, and the calls that were inlined there, in DWARF. */
#pragma once

#include "libop/base/map.h"
#include "libop/base/pool.h"
#include "libop/image/binary.h"

enum {
	OP_MAX_INLINE_DEPTH = 512, /* of a unit's entries; a deeper unit counts as damaged */
	OP_CHECKSUM_SIZE = 16,
};

struct op_location {
	const char *file; /* NULL if unknown */
	uint32_t line;	  /* 0 for code that the compiler ties to no line */
};

/* A call that the compiler has replaced by the function's body. */
struct op_inlined {
	const char *name; /* mangled where there is such a name; "" if unknown */
	struct op_location declared, call;
	const struct op_inlined *caller; /* NULL if the call is in the function that has the code */
};

/* What keeps an address from its full answer. */
enum op_debug_gap {
	OP_DEBUG_WHOLE,
	OP_DEBUG_ABSENT,	 /* the image has no line tables, or none for this address */
	OP_DEBUG_DAMAGED,	 /* they cannot be read */
	OP_DEBUG_SPLIT_MISSING,	 /* inlined calls are in a .dwo or .dwp file that was not found */
	OP_DEBUG_SHARED_MISSING, /* names are in a file of dwz's that was not found */
	OP_DEBUG_GAPS
};

struct op_source_query {
	uint64_t address;

	/* Optimized code can list several lines for one address. */
	struct op_location location; /* the last, to which the instruction belongs */
	struct op_location opening;  /* the first: at a function's entry, the line that opens it */
	const struct op_inlined *inlined; /* the innermost */
	enum op_debug_gap gap;
	const char *missing; /* the file that the gap is about, or NULL */
};

/* Owns what answers point to. Equal paths and names are one pointer. A zeroed one is empty. */
struct op_sources {
	struct op_pool strings;
	OP_VEC(struct op_inlined *) inlined;
	struct op_map checksums; /* by path */
};

struct op_source_request {
	const struct op_binary *binary;
	const struct op_search *search;
	bool inlines;
	/* In ascending order, and zeroed but for their addresses. */
	struct op_source_query *queries;
	size_t count;
};

/*
 * Answers all the queries at once, on every CPU, from the units that hold them. Missing or broken
 * DWARF only leaves gaps. -1 without memory.
 */
int op_sources_find(struct op_sources *sources, const struct op_source_request *request);
/* The MD5 of the text that was compiled, for the file of an answer. NULL if DWARF gives none. */
const uint8_t *op_sources_checksum(const struct op_sources *sources, const char *file);
void op_sources_free(struct op_sources *sources);
