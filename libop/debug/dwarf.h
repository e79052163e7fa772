/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DWARF of one binary, which threads share, and what each of them keeps for itself. */
#pragma once

#include <pthread.h>

#include "libop/debug/entries.h"
#include "libop/debug/line_table.h"
#include "libop/debug/source.h"

struct op_dwarf {
	const struct op_binary *binary;
	const struct op_search *search;
	const struct op_elf *file;
	struct op_sections sections, shared;
	const char *missing_shared; /* the file of dwz's that is named but not there */
	uint64_t lowest;	    /* address of code */

	struct op_sources *sources;
	pthread_mutex_t lock; /* of the sources */
};

/* One thread's. `failed` is set when memory runs out, and functions then return NULL. */
struct op_dwarf_view {
	struct op_dwarf *dwarf;
	struct op_entries entries, shared;
	struct op_map tables; /* from a Dwarf_CU to its line table */
	bool failed;
};

/* The queries that fall in one unit, in ascending order. */
struct op_unit_queries {
	struct op_source_query **at;
	size_t len, cap;
};

/* These return -1 without memory, and must be closed even then. */
int op_dwarf_open(struct op_dwarf *dwarf, struct op_sources *sources,
		  const struct op_source_request *request);
void op_dwarf_close(struct op_dwarf *dwarf);
int op_dwarf_view_open(struct op_dwarf_view *view, struct op_dwarf *dwarf);
void op_dwarf_view_close(struct op_dwarf_view *view);

/* Copies that the sources own. A text is cut at OP_MAX_NAME bytes. */
const char *op_dwarf_keep_text(struct op_dwarf_view *view, const char *text);
const struct op_inlined *op_dwarf_keep_call(struct op_dwarf_view *view,
					    const struct op_inlined *call);

/* The line table of a unit of the binary's own DWARF, or of the shared. NULL if it has none. */
struct op_line_table *op_dwarf_table(struct op_dwarf_view *view, Dwarf_CU *unit);
/* `table` may be NULL. */
struct op_location op_dwarf_location(struct op_dwarf_view *view, struct op_line_table *table,
				     uint64_t file, uint64_t line);

/* The index of the first query at or above the address. */
static inline size_t op_unit_queries_from(const struct op_unit_queries *queries, uint64_t address)
{
	size_t low = 0, high = queries->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (queries->at[middle]->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
