// SPDX-License-Identifier: GPL-2.0-or-later
/* Queries are dealt to units by the units' own ranges, because clang writes no .debug_aranges. */
#include "libop/debug/source.h"

#include <dwarf.h>

#include "libop/base/parallel.h"
#include "libop/base/progress.h"
#include "libop/debug/inlines.h"
#include "libop/debug/split.h"

struct unit {
	Dwarf_Off entry;
	struct op_unit_queries queries;
};

struct search {
	const struct op_source_request *request;
	struct op_dwarf dwarf;
	struct op_dwarf_view views[OP_MAX_WORKERS];
	struct op_split_file package;
	OP_VEC(struct unit) units;
	bool split;
	struct op_step answering;
};

static void search_free(struct search *search)
{
	op_step_end(&search->answering);
	op_vec_each(unit, &search->units)
		op_vec_free(&unit->queries);
	op_vec_free(&search->units);
	for (size_t i = 0; i < OP_COUNT(search->views); i++)
		op_dwarf_view_close(&search->views[i]);
	op_split_file_close(&search->package);
	op_dwarf_close(&search->dwarf);
}

static void find_lines(struct op_dwarf_view *view, Dwarf_Die *entry,
		       const struct op_unit_queries *queries)
{
	struct op_line_table *table = op_dwarf_table(view, entry->cu);
	size_t next = 0, open = queries->len;
	uint64_t reached = 0;

	if (!table)
		return;
	struct op_line_cursor cursor = op_line_table_begin(table, view->dwarf->lowest);

	for (struct op_line_span span; open && op_line_table_next(&cursor, &span);) {
		if (span.start != reached)
			next = op_unit_queries_from(queries, span.start);
		reached = span.end;
		for (; next < queries->len && queries->at[next]->address < span.end; next++) {
			struct op_source_query *query = queries->at[next];
			struct op_line first =
				query->address == span.start ? span.opening : span.line;

			if (query->gap != OP_DEBUG_ABSENT)
				continue;
			query->location =
				op_dwarf_location(view, table, span.line.file, span.line.number);
			query->opening = op_dwarf_location(view, table, first.file, first.number);
			query->gap = query->location.file ? OP_DEBUG_WHOLE : OP_DEBUG_DAMAGED;
			open--;
		}
	}
	op_vec_each(query, queries)
		if (cursor.program.failed && (*query)->gap == OP_DEBUG_ABSENT)
			(*query)->gap = OP_DEBUG_DAMAGED;
}

static void blame(struct op_dwarf_view *view, const struct op_unit_queries *queries,
		  enum op_debug_gap gap, const char *file)
{
	file = op_dwarf_keep_text(view, file);
	op_vec_each(each, queries) {
		struct op_source_query *query = *each;

		if (query->gap == OP_DEBUG_WHOLE &&
		    (gap != OP_DEBUG_SHARED_MISSING || *query->location.file != '/')) {
			query->gap = gap;
			query->missing = file;
		}
	}
}

static void find_inlines(struct search *search, struct op_dwarf_view *view, Dwarf_Die *entry,
			 const struct op_unit_queries *queries)
{
	OP_GUARD(op_split_unit_close) struct op_split_unit split = { 0 };
	const char *name = op_split_name(entry);
	int found = name ? op_split_unit_open(&split, view->dwarf, &search->package, entry) : 0;
	Dwarf_Die child;

	/* With -fsplit-dwarf-inlining, the skeleton has the inlined calls too. */
	if (found < 0)
		view->failed = true;
	else if (name && !found && dwarf_child(entry, &child))
		blame(view, queries, OP_DEBUG_SPLIT_MISSING, name);
	else
		op_inlines_find(view, entry, found ? &split.root : entry, queries);
}

static int answer_unit(void *context, size_t job, unsigned worker)
{
	struct search *search = context;
	const struct unit *unit = &search->units.at[job];
	struct op_dwarf_view *view = &search->views[worker];
	Dwarf_Die entry;

	if (!view->dwarf && op_dwarf_view_open(view, &search->dwarf))
		return -1;
	if (!dwarf_offdie(view->entries.dwarf, unit->entry, &entry))
		return -1; /* it has been read before */
	find_lines(view, &entry, &unit->queries);
	if (search->request->inlines)
		find_inlines(search, view, &entry, &unit->queries);
	if (search->dwarf.missing_shared && dwarf_hasattr(&entry, DW_AT_comp_dir) &&
	    !op_entry_string(&entry, DW_AT_comp_dir))
		blame(view, &unit->queries, OP_DEBUG_SHARED_MISSING, search->dwarf.missing_shared);
	op_step_advance(&search->answering, 1);
	return view->failed ? -1 : 0;
}

static int compare_queries(const void *left, const void *right)
{
	const struct op_source_query *const *a = left, *const *b = right;

	return OP_COMPARE((*a)->address, (*b)->address);
}

/* The busiest go first, so that the workers end together. */
static int compare_units(const void *left, const void *right)
{
	const struct unit *a = left, *b = right;

	return OP_COMPARE(b->queries.len, a->queries.len);
}

/* Every unit that used an inline function lists the linker's one copy, which is the first's. */
static int claim_queries(struct search *search, Dwarf_Die *entry, const struct op_unit_queries *all,
			 bool *claimed, bool *damaged)
{
	struct unit *unit = NULL;
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = op_entry_ranges(entry, next, &base, &start, &end)) > 0) {
		for (size_t i = op_unit_queries_from(all, start);
		     start >= search->dwarf.lowest && i < all->len && all->at[i]->address < end;
		     i++) {
			if (claimed[i])
				continue;
			claimed[i] = true;
			unit = unit ?: op_vec_add(&search->units);
			if (!unit || op_vec_push(&unit->queries, all->at[i]))
				return -1;
		}
	}
	*damaged |= next < 0;
	if (unit) {
		unit->entry = dwarf_dieoffset(entry);
		op_vec_sort(&unit->queries, compare_queries);
		search->split |= op_split_name(entry) != NULL;
	}
	return 0;
}

static int deal_queries(struct search *search)
{
	const struct op_source_request *request = search->request;
	op_auto_free struct op_source_query **each = calloc(request->count, sizeof(*each));
	op_auto_free bool *claimed = calloc(request->count, sizeof(*claimed));
	struct op_unit_queries all = { each, request->count, request->count };
	bool damaged = search->dwarf.sections.damaged;
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;
	int result;

	if (!each || !claimed || op_dwarf_view_open(search->views, &search->dwarf))
		return -1;
	for (size_t i = 0; i < all.len; i++)
		each[i] = &request->queries[i];
	while (!(result = dwarf_get_units(search->views->entries.dwarf, unit, &unit, NULL, NULL,
					  &entry, NULL)))
		if (entry.addr && claim_queries(search, &entry, &all, claimed, &damaged))
			return -1;
	for (size_t i = 0; i < all.len; i++)
		if (!claimed[i] && (damaged || result < 0))
			each[i]->gap = OP_DEBUG_DAMAGED;
	op_vec_sort(&search->units, compare_units);
	return 0;
}

int op_sources_find(struct op_sources *sources, const struct op_source_request *request)
{
	const char *name = op_base_name(request->binary->path);
	op_auto_step struct op_step opening;

	op_step_begin(&opening, 0, "Opening the debug information of %s", name);
	OP_GUARD(search_free) struct search search = { .request = request };
	const struct op_sections *sections = &search.dwarf.sections;

	if (!request->count)
		return 0;
	if (op_dwarf_open(&search.dwarf, sources, request))
		return -1;
	bool readable = sections->at[OP_SECTION_INFO].left && sections->at[OP_SECTION_LINE].left;

	for (size_t i = 0; i < request->count; i++)
		request->queries[i].gap =
			!readable && sections->damaged ? OP_DEBUG_DAMAGED : OP_DEBUG_ABSENT;
	if (!readable)
		return 0;
	if (deal_queries(&search) || (search.split && request->inlines &&
				      op_split_package_open(&search.package, &search.dwarf) < 0))
		return -1;
	op_step_begin(&search.answering, search.units.len, "Reading the source lines of %s", name);
	return op_parallel(search.units.len, answer_unit, &search);
}

const uint8_t *op_sources_checksum(const struct op_sources *sources, const char *file)
{
	return op_map_pointer(&sources->checksums, (uintptr_t)file);
}

void op_sources_free(struct op_sources *sources)
{
	op_vec_each(call, &sources->inlined)
		free(*call);
	op_vec_free(&sources->inlined);
	op_map_free(&sources->checksums);
	op_pool_free(&sources->strings);
}
