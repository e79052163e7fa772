// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/inlines.h"

#include <dwarf.h>

#include "libop/base/text.h"

/* An entry on the way down from the root. */
struct level {
	Dwarf_Die entry;
	const void *function; /* the one that it lies in, if that holds a query */
	bool is_function, is_call;
	const struct op_inlined *call; /* described only once a query needs it */
};

struct walk {
	struct op_dwarf_view *view;
	Dwarf_Die *unit, *root;
	const struct op_unit_queries *queries;
	uint64_t split_base;
	bool thorough, damaged;

	const void **functions; /* for each query */
	size_t unplaced;
	struct level levels[OP_MAX_INLINE_DEPTH];
	size_t depth;
};

/* A split unit numbers its files as its skeleton does. */
static struct op_line_table *table_of(struct walk *walk, Dwarf_CU *unit)
{
	if (walk->root == walk->unit)
		return op_dwarf_table(walk->view, unit);
	return unit == walk->root->cu ? op_dwarf_table(walk->view, walk->unit->cu) : NULL;
}

static struct op_location location_of(struct walk *walk, Dwarf_Die *entry, unsigned file_attribute,
				      unsigned line_attribute)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;

	dwarf_formudata(dwarf_attr_integrate(entry, line_attribute, &attribute), &line);
	if (dwarf_formudata(dwarf_attr_integrate(entry, file_attribute, &attribute), &file))
		return (struct op_location){ 0 };
	return op_dwarf_location(walk->view, table_of(walk, attribute.cu), file, line);
}

/* Only a mangled name says more than the plain one. The others are aliases like __GI_free. */
static const char *name_of(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	const char *linked = dwarf_formstring(
		dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute)
			?: dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute));

	if (linked && (op_starts_with(linked, "_Z") || op_starts_with(linked, "_R")))
		return linked;
	return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_name, &attribute)) ?: linked;
}

/* The call of the current entry, with all those around it in the same function. */
static const struct op_inlined *current_call(struct walk *walk)
{
	size_t top = walk->depth - 1, known = top;

	while (known && !walk->levels[known].call && !walk->levels[known].is_function)
		known--;
	const struct op_inlined *caller = walk->levels[known].call;

	for (struct level *level = &walk->levels[known + 1]; level <= &walk->levels[top]; level++) {
		if (!level->is_call)
			continue;
		Dwarf_Die *entry = &level->entry;
		struct op_inlined call = {
			op_dwarf_keep_text(walk->view, name_of(entry) ?: "") ?: "",
			location_of(walk, entry, DW_AT_decl_file, DW_AT_decl_line),
			location_of(walk, entry, DW_AT_call_file, DW_AT_call_line), caller
		};

		caller = level->call = op_dwarf_keep_call(walk->view, &call);
	}
	return caller;
}

/* Of two functions that a linker has folded into one, the first wins, as it does for lines. */
static void cover_query(struct walk *walk, struct level *level, size_t query)
{
	if (level->is_function && !walk->functions[query]) {
		walk->functions[query] = level->function = level->entry.addr;
		walk->unplaced--;
	} else if (level->is_call && walk->functions[query] == level->function) {
		walk->queries->at[query]->inlined = current_call(walk);
	}
}

static void cover(struct walk *walk, struct level *level)
{
	const struct op_unit_queries *queries = walk->queries;
	bool listed = walk->split_base && dwarf_hasattr(&level->entry, DW_AT_ranges);
	Dwarf_Addr base = 0, start, end;
	ptrdiff_t next = 0;

	while ((next = op_entry_ranges(&level->entry, next, &base, &start, &end)) > 0) {
		/* Lists count from the skeleton's address, which libdw has not seen. */
		uint64_t shift = listed && !base ? walk->split_base : 0;

		if (start + shift < walk->view->dwarf->lowest)
			continue;
		for (size_t i = op_unit_queries_from(queries, start + shift);
		     i < queries->len && queries->at[i]->address < end + shift; i++)
			cover_query(walk, level, i);
	}
	walk->damaged |= next < 0;
}

/* Deals with the current entry, and says whether its children matter. */
static bool visit(struct walk *walk)
{
	struct level *level = &walk->levels[walk->depth - 1];
	int tag = dwarf_tag(&level->entry);

	level->is_function = tag == DW_TAG_subprogram;
	level->function = level->is_function || walk->depth == 1 ? NULL : level[-1].function;
	level->is_call = tag == DW_TAG_inlined_subroutine && level->function;
	level->call = NULL;
	if (level->is_function || level->is_call)
		cover(walk, level);
	return level->function || walk->thorough || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static bool descend(struct walk *walk, Dwarf_Die *parent)
{
	Dwarf_Die child;
	int result = dwarf_child(parent, &child);

	if (result == 0 && walk->depth < OP_COUNT(walk->levels)) {
		walk->levels[walk->depth++].entry = child;
		return true;
	}
	walk->damaged |= result <= 0;
	return false;
}

static void advance(struct walk *walk)
{
	for (; walk->depth; walk->depth--) {
		struct level *level = &walk->levels[walk->depth - 1];
		int result = dwarf_siblingof(&level->entry, &level->entry);

		if (result == 0)
			return;
		walk->damaged |= result < 0;
	}
}

static void walk_unit(struct walk *walk)
{
	walk->depth = 0;
	descend(walk, walk->root);
	while (walk->depth &&
	       (walk->unplaced || (walk->depth > 1 && walk->levels[walk->depth - 2].function)))
		if (!visit(walk) || !descend(walk, &walk->levels[walk->depth - 1].entry))
			advance(walk);
}

static void note_gap(struct walk *walk, struct op_source_query *query)
{
	const char *shared = walk->view->dwarf->missing_shared;
	bool nameless = false;

	for (const struct op_inlined *call = query->inlined; call; call = call->caller)
		nameless |= !*call->name;
	if (query->gap != OP_DEBUG_WHOLE)
		return;
	if (nameless && shared) {
		query->gap = OP_DEBUG_SHARED_MISSING;
		query->missing = op_dwarf_keep_text(walk->view, shared);
	} else if (walk->damaged) {
		query->gap = OP_DEBUG_DAMAGED;
		query->inlined = NULL;
	}
}

void op_inlines_find(struct op_dwarf_view *view, Dwarf_Die *unit, Dwarf_Die *root,
		     const struct op_unit_queries *queries)
{
	op_auto_free const void **functions = calloc(queries->len, sizeof(*functions));
	struct walk walk = {
		view, unit, root, queries, .functions = functions, .unplaced = queries->len
	};

	view->failed |= !functions;
	if (!functions)
		return;
	if (root != unit && dwarf_lowpc(unit, &walk.split_base))
		walk.split_base = 0;
	/* Most functions lie in the unit or a namespace. Lambdas and methods may be anywhere. */
	walk_unit(&walk);
	walk.thorough = true;
	walk_unit(&walk);
	for (size_t i = 0; i < queries->len; i++)
		note_gap(&walk, queries->at[i]);
}
