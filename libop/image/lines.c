// SPDX-License-Identifier: GPL-2.0-or-later
/* Units are indexed by their own address ranges, because clang writes no .debug_aranges. */
#include "libop/image/lines.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

#include "libop/base/text.h"

struct op_line_unit {
	Dwarf_Die die;
	bool loaded;
	Dwarf_Lines *rows;
	size_t row_count;
	uint64_t trusted_from;
};

struct op_line_range {
	uint64_t start, end;
	uint64_t reach; /* the highest end of this range and all before it */
	size_t unit;
};

static int compare_ranges(const void *left, const void *right)
{
	const struct op_line_range *a = left, *b = right;

	/* Lookups go backwards, and should meet the first unit with a shared function first. */
	return OP_COMPARE(a->start, b->start) ?: OP_COMPARE(b->unit, a->unit);
}

static int add_unit(struct op_lines *lines, Dwarf_Die *die)
{
	struct op_line_range range = { .unit = lines->units.len };
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
		/* Linkers move the code that they discard to address 0 or 1. */
		if (range.start > 1 && range.start < range.end &&
		    op_vec_push(&lines->ranges, range))
			return -1;
	}
	return op_vec_push(&lines->units, (struct op_line_unit){ .die = *die });
}

static bool open_dwarf(struct op_lines *lines, const struct op_binary *binary)
{
	const struct op_elf *elf = op_binary_lines(binary);

	lines->dwarf = dwarf_begin_elf(elf->handle, DWARF_C_READ, NULL);
	if (!lines->dwarf || !op_elf_named_section(elf, OP_SHARED_DWARF_LINK))
		return lines->dwarf;
	/* Left to itself, libdw would open whatever the link names, and believe it. */
	if (binary->shared.handle)
		lines->shared = dwarf_begin_elf(binary->shared.handle, DWARF_C_READ, NULL);
	if (lines->shared)
		dwarf_setalt(lines->dwarf, lines->shared);
	return lines->shared;
}

int op_lines_open(struct op_lines *lines, const struct op_binary *binary)
{
	uint64_t reach = 0;
	uint8_t type;
	Dwarf_Die die;

	if (!open_dwarf(lines, binary))
		return 0;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;)
		if ((type == DW_UT_compile || type == DW_UT_skeleton) && add_unit(lines, &die))
			return -1;
	op_vec_sort(&lines->ranges, compare_ranges);
	op_vec_each(range, &lines->ranges) {
		reach = OP_MAX(reach, range->end);
		range->reach = reach;
	}
	return 0;
}

/* The next range below *index that holds the address, or NULL. */
static const struct op_line_range *next_range(const struct op_lines *lines, uint64_t address,
					      size_t *index)
{
	while (*index && lines->ranges.at[*index - 1].reach > address) {
		const struct op_line_range *range = &lines->ranges.at[--*index];

		if (address < range->end)
			return range;
	}
	return NULL;
}

static size_t ranges_up_to(const struct op_lines *lines, uint64_t address)
{
	size_t low = 0, high = lines->ranges.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lines->ranges.at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint64_t row_address(const struct op_line_unit *unit, size_t index)
{
	Dwarf_Addr address = 0;

	dwarf_lineaddr(dwarf_onesrcline(unit->rows, index), &address);
	return address;
}

static bool row_ends_sequence(const struct op_line_unit *unit, size_t index)
{
	bool ends = true;

	dwarf_lineendsequence(dwarf_onesrcline(unit->rows, index), &ends);
	return ends;
}

static bool ends_live_code(const struct op_lines *lines, const struct op_line_unit *unit,
			   uint64_t address)
{
	size_t index = ranges_up_to(lines, address - 1);

	for (const struct op_line_range *range; (range = next_range(lines, address - 1, &index));)
		if (range->end == address && &lines->units.at[range->unit] == unit)
			return true;
	return false;
}

/*
 * The rows of discarded functions count up from address 0, and libdw sorts them in among the live
 * ones. Below the end of the longest such function, a row could be of either kind.
 */
static void load_rows(const struct op_lines *lines, struct op_line_unit *unit)
{
	unit->loaded = true;
	if (dwarf_getsrclines(&unit->die, &unit->rows, &unit->row_count))
		unit->row_count = 0;
	if (!unit->row_count || row_address(unit, 0) > 1)
		return;
	for (size_t i = 0; i < unit->row_count; i++)
		if (row_ends_sequence(unit, i) &&
		    !ends_live_code(lines, unit, row_address(unit, i)))
			unit->trusted_from = row_address(unit, i);
}

static Dwarf_Line *find_row(const struct op_line_unit *unit, uint64_t address,
			    enum op_line_choice choice)
{
	size_t low = 0, high = unit->row_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (row_address(unit, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address < unit->trusted_from || row_ends_sequence(unit, low - 1))
		return NULL;
	while (choice == OP_LINE_OPENING && low > 1 && row_address(unit, low - 2) == address &&
	       !row_ends_sequence(unit, low - 2))
		low--;
	return dwarf_onesrcline(unit->rows, low - 1);
}

static int describe(struct op_line_unit *unit, Dwarf_Line *row, struct op_pool *paths,
		    struct op_location *location)
{
	const char *file = dwarf_linesrc(row, NULL, NULL), *dir = NULL;
	Dwarf_Attribute attribute;
	char path[2 * PATH_MAX];
	int line;

	if (!file || dwarf_lineno(row, &line))
		return 0;
	if (*file != '/')
		dir = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
	/* libdw has already put a relative directory in front of the files that lie in it. */
	if (dir && (!*dir || (op_starts_with(file, dir) && file[strlen(dir)] == '/')))
		dir = NULL;
	if (snprintf(path, sizeof(path), "%s%s%s", dir ?: "", dir ? "/" : "", file) >=
	    (int)sizeof(path))
		return 0;
	op_normalize_path(path);
	if (!*path)
		return 0;
	location->file = op_pool_string(paths, path);
	location->line = (uint32_t)line;
	return location->file ? 0 : -1;
}

int op_lines_find(struct op_lines *lines, uint64_t address, enum op_line_choice choice,
		  struct op_pool *paths, struct op_location *location)
{
	size_t index = ranges_up_to(lines, address);

	*location = (struct op_location){ 0 };
	for (const struct op_line_range *range; (range = next_range(lines, address, &index));) {
		struct op_line_unit *unit = &lines->units.at[range->unit];

		if (!unit->loaded)
			load_rows(lines, unit);
		Dwarf_Line *row = find_row(unit, address, choice);

		if (row)
			return describe(unit, row, paths, location);
	}
	return 0;
}

void op_lines_close(struct op_lines *lines)
{
	dwarf_end(lines->dwarf);
	dwarf_end(lines->shared);
	lines->dwarf = lines->shared = NULL;
	op_vec_free(&lines->units);
	op_vec_free(&lines->ranges);
}
