// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/line_table.h"

#include <dwarf.h>
#include <limits.h>

#include "libop/base/text.h"

#define MD5_SIZE 16

enum {
	MAX_NAME_SIZE = 2 * PATH_MAX,
	/* In one list. An entry can take a thousandth of a byte in a file, and takes 32 here. */
	MAX_ENTRIES = 1 << 18,
};

struct header {
	const struct op_sections *sections;
	struct op_cursor in;
	unsigned version, offset_size;
};

static const char *string_at(struct header *header, enum op_section section)
{
	struct op_cursor strings = header->sections->at[section];

	op_cursor_take(&strings, op_cursor_le(&header->in, header->offset_size));
	/* Any number of entries can share one string. */
	strings.left = OP_MIN(strings.left, (size_t)MAX_NAME_SIZE);
	const char *text = op_cursor_string(&strings);

	return strings.failed ? NULL : text;
}

/* Reads one value of a DWARF 5 entry into whichever field its form fits. */
static struct op_line_file read_value(struct header *header, uint64_t form)
{
	struct op_cursor *in = &header->in;

	switch (form) {
	case DW_FORM_string:
		return (struct op_line_file){ .name = op_cursor_string(in) };
	case DW_FORM_line_strp:
		return (struct op_line_file){ .name = string_at(header, OP_SECTION_LINE_STR) };
	case DW_FORM_strp:
		return (struct op_line_file){ .name = string_at(header, OP_SECTION_STR) };
	case DW_FORM_udata:
		return (struct op_line_file){ .dir = op_cursor_varint(in) };
	case DW_FORM_data1:
		return (struct op_line_file){ .dir = op_cursor_le(in, 1) };
	case DW_FORM_data2:
		return (struct op_line_file){ .dir = op_cursor_u16(in) };
	case DW_FORM_data4:
		return (struct op_line_file){ .dir = op_cursor_u32(in) };
	case DW_FORM_data8:
		return (struct op_line_file){ .dir = op_cursor_u64(in) };
	case DW_FORM_data16:
		return (struct op_line_file){ .checksum = op_cursor_take(in, MD5_SIZE) };
	case DW_FORM_block:
		op_cursor_take(in, op_cursor_varint(in));
		break;
	default:
		op_cursor_fail(in);
	}
	return (struct op_line_file){ 0 };
}

static struct op_line_file read_entry(struct header *header, struct op_cursor format)
{
	static const uint8_t no_checksum[MD5_SIZE];
	struct op_line_file entry = { 0 };

	while (format.left) {
		uint64_t content = op_cursor_varint(&format);
		struct op_line_file value = read_value(header, op_cursor_varint(&format));

		if (content == DW_LNCT_path)
			entry.name = value.name;
		else if (content == DW_LNCT_directory_index)
			entry.dir = value.dir;
		else if (content == DW_LNCT_MD5 && value.checksum &&
			 memcmp(value.checksum, no_checksum, MD5_SIZE) != 0)
			entry.checksum = value.checksum;
	}
	return entry;
}

/* These return -1 without memory. */

static int add_entry(struct op_cursor *in, struct op_line_files *entries, struct op_line_file entry)
{
	if (entries->len < MAX_ENTRIES)
		return op_vec_push(entries, entry);
	op_cursor_fail(in);
	return 0;
}

static int read_entries(struct header *header, struct op_line_files *entries)
{
	struct op_cursor *in = &header->in;
	uint64_t fields = op_cursor_le(in, 1);
	struct op_cursor format = *in;

	for (uint64_t i = 0; i < 2 * fields; i++)
		op_cursor_varint(in);
	format.left -= in->left;
	for (uint64_t count = op_cursor_varint(in); count && fields && !in->failed; count--)
		if (add_entry(in, entries, read_entry(header, format)))
			return -1;
	return 0;
}

/* Before DWARF 5, both lists count from 1. */
static int read_old_entries(struct op_cursor *in, struct op_line_files *entries, bool files)
{
	struct op_line_file entry = { 0 };

	do {
		if (add_entry(in, entries, entry))
			return -1;
		entry.name = op_cursor_string(in);
		if (files && *entry.name) {
			entry.dir = op_cursor_varint(in);
			op_cursor_varint(in); /* time */
			op_cursor_varint(in); /* size */
		}
	} while (*entry.name);
	return 0;
}

int op_line_table_open(struct op_line_table *table, const struct op_sections *sections,
		       uint64_t offset, const char *unit_dir)
{
	struct op_cursor section = sections->at[OP_SECTION_LINE];
	struct header header = { .sections = sections, .offset_size = 4 };
	struct op_cursor *in = &header.in;

	op_cursor_take(&section, offset);
	uint64_t length = op_cursor_u32(&section);

	if (length == DWARF3_LENGTH_64_BIT) {
		header.offset_size = 8;
		length = op_cursor_u64(&section);
	}
	*table = (struct op_line_table){ unit_dir, .program = op_cursor_part(&section, length) };
	header.version = op_cursor_u16(&table->program);
	op_cursor_take(&table->program, header.version >= 5 ? 2 : 0); /* sizes of addresses */
	*in = op_cursor_part(&table->program, op_cursor_le(&table->program, header.offset_size));

	table->step = (uint8_t)op_cursor_le(in, 1);
	op_cursor_take(in, header.version >= 4); /* for VLIW */
	table->statements = op_cursor_le(in, 1);
	table->line_base = (int8_t)op_cursor_le(in, 1);
	table->line_range = (uint8_t)op_cursor_le(in, 1);
	table->first_special = (uint8_t)op_cursor_le(in, 1);
	table->operand_counts = op_cursor_take(in, table->first_special - 1U);
	if (header.version < 2 || header.version > 5 || !table->line_range)
		op_cursor_fail(in);

	if (header.version >= 5
		    ? read_entries(&header, &table->dirs) || read_entries(&header, &table->files)
		    : read_old_entries(in, &table->dirs, false) ||
			      read_old_entries(in, &table->files, true))
		return -1;
	if (in->failed) {
		table->files.len = 0;
		op_cursor_fail(&table->program);
	}
	return 0;
}

void op_line_table_free(struct op_line_table *table)
{
	op_vec_free(&table->dirs);
	op_vec_free(&table->files);
}

bool op_line_table_path(const struct op_line_table *table, const struct op_line_file *file,
			char *path, size_t size)
{
	if (!file->name || !*file->name || file->dir >= table->dirs.len)
		return false;
	const char *first = table->dirs.at[0].name, *unit = table->unit_dir;
	/* From the outermost. Directory 0 of DWARF 5 usually repeats the unit's. */
	const char *parts[] = { first && unit && strncmp(first, unit, size) == 0 ? NULL : unit,
				first, file->dir ? table->dirs.at[file->dir].name : NULL,
				file->name };
	size_t length = 0;

	for (size_t i = 0; i < OP_COUNT(parts); i++) {
		if (!parts[i] || !*parts[i])
			continue;
		if (*parts[i] == '/')
			length = 0;
		length += (size_t)snprintf(path + length, size - length, "%s%.*s",
					   length ? "/" : "", (int)size, parts[i]);
		if (length >= size)
			return false;
	}
	op_normalize_path(path);
	return *path;
}

static const struct op_line first_line = { .file = 1, .number = 1 };

struct op_line_cursor op_line_table_begin(const struct op_line_table *table, uint64_t lowest)
{
	return (struct op_line_cursor){ table, table->program, lowest, .line = first_line };
}

enum effect {
	NO_ROW,
	ROW,
	LAST_ROW,
};

static enum effect run_extended(struct op_line_cursor *cursor)
{
	struct op_cursor in = op_cursor_part(&cursor->program, op_cursor_varint(&cursor->program));
	uint64_t code = op_cursor_le(&in, 1);

	if (code == DW_LNE_set_address && in.left <= sizeof(cursor->address)) {
		/* Others mark discarded code with the highest addresses, which then wrap around. */
		uint64_t highest = in.left == 4 ? UINT32_MAX : UINT64_MAX;

		cursor->address = op_cursor_le(&in, in.left);
		cursor->discarded =
			cursor->address < cursor->lowest || cursor->address >= highest - 1;
	}
	return code == DW_LNE_end_sequence ? LAST_ROW : NO_ROW;
}

static enum effect run_instruction(struct op_line_cursor *cursor)
{
	const struct op_line_table *table = cursor->table;
	struct op_cursor *in = &cursor->program;
	unsigned code = (unsigned)op_cursor_le(in, 1);

	if (code >= table->first_special) {
		code -= table->first_special;
		cursor->address += (uint64_t)(code / table->line_range) * table->step;
		cursor->line.number += (unsigned)table->line_base + code % table->line_range;
		return ROW;
	}
	switch (code) {
	case 0:
		return run_extended(cursor);
	case DW_LNS_copy:
		return ROW;
	case DW_LNS_advance_pc:
		cursor->address += op_cursor_varint(in) * table->step;
		break;
	case DW_LNS_advance_line:
		cursor->line.number += (uint32_t)op_cursor_signed_varint(in);
		break;
	case DW_LNS_set_file:
		cursor->line.file = (uint32_t)op_cursor_varint(in);
		break;
	case DW_LNS_negate_stmt:
		cursor->line.toggled = !cursor->line.toggled;
		break;
	case DW_LNS_const_add_pc:
		cursor->address +=
			(uint64_t)((UINT8_MAX - table->first_special) / table->line_range) *
			table->step;
		break;
	case DW_LNS_fixed_advance_pc:
		cursor->address += op_cursor_u16(in);
		break;
	default:
		for (unsigned count = table->operand_counts[code - 1]; count; count--)
			op_cursor_varint(in);
	}
	return NO_ROW;
}

bool op_line_table_next(struct op_line_cursor *cursor, struct op_line_span *span)
{
	while (cursor->program.left) {
		enum effect effect = run_instruction(cursor);

		if (effect == NO_ROW)
			continue;
		bool moved = !cursor->in_sequence || cursor->address != cursor->span.start;
		bool found = cursor->in_sequence && cursor->address > cursor->span.start;

		*span = cursor->span;
		span->end = cursor->address;
		if (moved)
			cursor->span =
				(struct op_line_span){ cursor->address, .opening = cursor->line };
		/* A function's last row can share its address with the next one's first. */
		if (cursor->span.opening.toggled == cursor->table->statements &&
		    cursor->line.toggled != cursor->table->statements)
			cursor->span.opening = cursor->line;
		cursor->span.line = cursor->line;
		cursor->in_sequence = effect == ROW && !cursor->discarded;
		if (effect == LAST_ROW)
			*cursor = (struct op_line_cursor){ cursor->table, cursor->program,
							   cursor->lowest, .line = first_line };
		if (found)
			return true;
	}
	return false;
}
