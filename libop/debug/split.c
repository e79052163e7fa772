// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/split.h"

#include <dwarf.h>
#include <stdarg.h>

#include "libop/base/file.h"

struct quest {
	struct op_split_unit *unit;
	const struct op_dwarf *dwarf;
	Dwarf_Die *skeleton;
	uint64_t id;
};

const char *op_split_name(Dwarf_Die *skeleton)
{
	return op_entry_string(skeleton, DW_AT_dwo_name)
		       ?: op_entry_string(skeleton, DW_AT_GNU_dwo_name);
}

void op_split_file_close(struct op_split_file *file)
{
	op_sections_free(&file->sections);
	op_elf_close(&file->elf);
}

void op_split_unit_close(struct op_split_unit *unit)
{
	op_entries_close(&unit->entries);
	op_split_file_close(&unit->own);
}

/* The functions of this file return -1 without memory, and otherwise whether they found it. */

OP_PRINTF(2, 3) static int open_file(struct op_split_file *file, const char *format, ...)
{
	va_list args;

	op_split_file_close(file);
	va_start(args, format);
	int length = vsnprintf(file->path, sizeof(file->path), format, args);

	va_end(args);
	if (length >= (int)sizeof(file->path) ||
	    !op_elf_open(&file->elf, op_open_regular(AT_FDCWD, file->path, 0, NULL)))
		return 0;
	if (op_sections_read(&file->sections, &file->elf, true))
		return -1;
	return file->sections.at[OP_SECTION_INFO].left > 0;
}

static void tell(const struct op_search *search, const struct op_split_file *file,
		 const char *start, const char *rest)
{
	char recorded[2 * PATH_MAX];

	snprintf(recorded, sizeof(recorded), "%s%s", start, rest);
	if (search->on_split_file)
		search->on_split_file(search->context, file->path, recorded);
}

/* A package has no identity of its own. Each unit in it is checked when it is used. */
int op_split_package_open(struct op_split_file *package, const struct op_dwarf *dwarf)
{
	const struct op_binary *binary = dwarf->binary;
	const char *owners[] = { binary->recorded_path, binary->path, binary->debug_path };
	int found = 0;

	op_vec_each(dir, &dwarf->search->dirs)
		found = found ?: open_file(package, "%s/%s.dwp", *dir, op_base_name(owners[0]));
	for (size_t i = 0; !found && i < OP_COUNT(owners); i++)
		found = *owners[i] ? open_file(package, "%s.dwp", owners[i]) : 0;
	if (found > 0 && *owners[0])
		tell(dwarf->search, package, owners[0] + strlen(dwarf->search->root ?: ""), ".dwp");
	return found;
}

static uint64_t unit_id(Dwarf_CU *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

/* The rest of one of the binary's sections, from where the skeleton puts the unit's part. */
static struct op_cursor borrow(const struct quest *quest, enum op_section section,
			       unsigned attribute)
{
	struct op_cursor bytes = quest->dwarf->sections.at[section];

	op_cursor_take(&bytes, op_entry_number(quest->skeleton, attribute, 0));
	return bytes;
}

/* libdw gets the unit as a file by itself, with the addresses that stayed in the binary. */
static int find_unit(const struct quest *quest, const struct op_elf *file,
		     struct op_cursor parts[OP_SECTIONS])
{
	struct op_split_unit *unit = quest->unit;
	uint8_t type;

	parts[OP_SECTION_RANGES] = borrow(quest, OP_SECTION_RANGES, DW_AT_GNU_ranges_base);
	parts[OP_SECTION_ADDR] =
		borrow(quest, OP_SECTION_ADDR,
		       dwarf_hasattr(quest->skeleton, DW_AT_addr_base) ? DW_AT_addr_base
								       : DW_AT_GNU_addr_base);
	if (!op_entries_open(&unit->entries, file, parts))
		return -1;
	for (Dwarf_CU *each = NULL;
	     !dwarf_get_units(unit->entries.dwarf, each, &each, NULL, &type, &unit->root, NULL);)
		if (type == DW_UT_split_compile && unit_id(each) == quest->id)
			return 1;
	op_entries_close(&unit->entries);
	return 0;
}

static uint64_t number_at(struct op_cursor table, uint64_t index, size_t size)
{
	op_cursor_take(&table, op_mul_saturated(index, size));
	return op_cursor_le(&table, size);
}

/* The unit's row in a package's hash table, counting from 1, or 0. */
static uint64_t find_row(struct op_cursor ids, struct op_cursor rows, uint64_t id)
{
	uint64_t slots = rows.left / 4, slot = id, row = 1;

	for (uint64_t tries = 0; row && tries < slots; tries++, slot += id >> 32 | 1) {
		row = number_at(rows, slot & (slots - 1), 4);
		if (number_at(ids, slot & (slots - 1), 8) == id)
			return row;
	}
	return 0;
}

/* Version 2 of the index is GNU's, for DWARF 4. */
static enum op_section column_section(uint64_t column, unsigned version)
{
	switch (column) {
	case DW_SECT_INFO:
		return OP_SECTION_INFO;
	case DW_SECT_ABBREV:
		return OP_SECTION_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return OP_SECTION_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version >= 5 ? OP_SECTION_RNGLISTS : OP_SECTIONS;
	default:
		return OP_SECTIONS;
	}
}

static int find_in_package(const struct quest *quest, const struct op_split_file *package)
{
	const struct op_cursor *whole = package->sections.at;
	struct op_cursor index = whole[OP_SECTION_CU_INDEX];
	struct op_cursor parts[OP_SECTIONS] = { [OP_SECTION_STR] = whole[OP_SECTION_STR] };
	unsigned version = op_cursor_u32(&index);
	uint64_t columns = op_cursor_u32(&index), units = op_cursor_u32(&index);
	uint64_t slots = op_cursor_u32(&index);
	struct op_cursor ids = op_cursor_part(&index, 8 * slots);
	uint64_t row = find_row(ids, op_cursor_part(&index, 4 * slots), quest->id);
	/* The first row of the offsets names the columns. */
	struct op_cursor offsets = op_cursor_part(&index, op_mul_saturated(4 * columns, units + 1));

	if (!row || row > units || index.failed)
		return 0;
	for (uint64_t column = 0; column < columns; column++) {
		enum op_section section = column_section(number_at(offsets, column, 4), version);

		if (section == OP_SECTIONS)
			continue;
		struct op_cursor rest = whole[section];

		op_cursor_take(&rest, number_at(offsets, row * columns + column, 4));
		parts[section] =
			op_cursor_part(&rest, number_at(index, (row - 1) * columns + column, 4));
	}
	return find_unit(quest, &package->elf, parts);
}

static int find_in_file(const struct quest *quest, const char *dir, size_t dir_length,
			const char *name)
{
	struct op_split_file *file = &quest->unit->own;
	struct op_cursor parts[OP_SECTIONS];
	int found = open_file(file, "%.*s%s%s", (int)OP_MIN(dir_length, PATH_MAX), dir,
			      dir_length ? "/" : "", name);

	if (found <= 0)
		return found;
	memcpy(parts, file->sections.at, sizeof(parts));
	return find_unit(quest, &file->elf, parts);
}

static int find_in_dir(const struct quest *quest, const char *dir, size_t length, const char *name)
{
	return find_in_file(quest, dir, length, name)
		       ?: find_in_file(quest, dir, length, op_base_name(name));
}

int op_split_unit_open(struct op_split_unit *unit, const struct op_dwarf *dwarf,
		       const struct op_split_file *package, Dwarf_Die *skeleton)
{
	const struct op_binary *binary = dwarf->binary;
	const char *owners[] = { binary->recorded_path, binary->path, binary->debug_path };
	struct quest quest = { unit, dwarf, skeleton, unit_id(skeleton->cu) };
	const char *name = op_split_name(skeleton);
	const char *built_in = *name == '/' ? "" : op_entry_string(skeleton, DW_AT_comp_dir) ?: "";
	char recorded[PATH_MAX], path[PATH_MAX];
	int found = find_in_package(&quest, package);

	if (found)
		return found;
	bool fits = snprintf(recorded, sizeof(recorded), "%s%s%s", built_in, *built_in ? "/" : "",
			     name) < PATH_MAX;

	if (fits && op_path_below(path, dwarf->search->root, recorded))
		found = find_in_file(&quest, "", 0, path);
	for (size_t i = 0; !found && i < OP_COUNT(owners); i++)
		found = find_in_dir(&quest, owners[i],
				    (size_t)(op_base_name(owners[i]) - owners[i]), name);
	op_vec_each(dir, &dwarf->search->dirs)
		found = found ?: find_in_dir(&quest, *dir, strlen(*dir), name);
	if (found > 0 && fits)
		tell(dwarf->search, &unit->own, recorded, "");
	return found;
}
