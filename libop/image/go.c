// SPDX-License-Identifier: GPL-2.0-or-later
/* The layouts are those of pcHeader, _func and moduledata in Go's runtime package. */
#include "libop/image/go.h"

#include "libop/image/relocations.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
	HEADER_TEXT = 2, /* in words, after the first 8 bytes */
	MODULE_TEXT = 22,

	/* A function's fields, in units of 4 bytes */
	ENTRY = 0,
	NAME = 1,
	FILE_TABLE = 5,
	LINE_TABLE = 6,
	UNIT = 8,
};

static struct op_cursor from(struct op_cursor in, uint64_t offset)
{
	op_cursor_take(&in, offset);
	return in;
}

/* Fields and offsets past the end read as 0. */
static uint32_t field(struct op_cursor in, uint64_t index)
{
	in = from(in, 4 * index);
	return op_cursor_u32(&in);
}

static const char *string_at(struct op_cursor in, uint64_t offset)
{
	in = from(in, offset);
	in.left = OP_MIN(in.left, (size_t)OP_MAX_NAME);
	const char *text = op_cursor_string(&in);

	return *text ? text : NULL;
}

/* The index pairs each function's distance from `text` with the offset of its fields. */
static uint64_t start_of(const struct op_go_table *go, uint64_t index)
{
	return go->text + field(go->functions, 2 * index);
}

static struct op_cursor fields_of(const struct op_go_table *go, uint64_t index)
{
	return from(go->functions, field(go->functions, 2 * index + 1));
}

static bool read_header(struct op_go_table *go, struct op_cursor table, unsigned word)
{
	struct op_cursor in = table;
	struct op_cursor *parts[] = { &go->names, &go->units, &go->files, &go->values,
				      &go->functions };
	uint32_t magic = op_cursor_u32(&in);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || op_cursor_u16(&in))
		return false;
	go->instruction_size = op_cursor_le(&in, 1);
	if (op_cursor_le(&in, 1) != word)
		return false;
	go->count = op_cursor_le(&in, word);
	op_cursor_take(&in, 2 * (uint64_t)word);
	for (size_t i = 0; i < OP_COUNT(parts); i++)
		if ((*parts[i] = from(table, op_cursor_le(&in, word))).failed)
			return false;
	return !in.failed && go->count && go->count < go->functions.left / 8 &&
	       field(go->functions, 2) == field(fields_of(go, 1), ENTRY);
}

/* Go 1.26 no longer stores it in the table, only in the description of the module. */
static uint64_t text_address(const struct op_elf *elf, uint64_t table, uint64_t word)
{
	uint64_t text = op_elf_pointer(elf, table + 8 + HEADER_TEXT * word), module;

	if (!text && op_elf_contents(elf, ".go.module", &module).left &&
	    op_elf_pointer(elf, module) == table)
		text = op_elf_pointer(elf, module + MODULE_TEXT * word);
	return text;
}

void op_go_open(struct op_go_table *go, const struct op_elf *elf)
{
	/* A C linker puts the table of a position-independent program somewhere in the last. */
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	size_t places = OP_COUNT(sections) - !op_elf_named_section(elf, ".go.buildinfo");
	unsigned word = op_elf_pointer_size(elf);

	for (size_t i = 0; i < places; i++) {
		uint64_t address = 0;

		for (struct op_cursor in = op_elf_contents(elf, sections[i], &address); in.left;
		     in = from(in, word), address += word) {
			if (!read_header(go, in, word))
				continue;
			go->text = text_address(elf, address, word);
			go->count = go->text ? go->count : 0;
			return;
		}
	}
	go->count = 0;
}

int op_go_add_functions(const struct op_go_table *go, struct op_symtab *table)
{
	for (uint64_t i = 0; i < go->count; i++) {
		struct op_cursor fields = fields_of(go, i);
		uint64_t start = start_of(go, i), end = start_of(go, i + 1);
		const char *name = string_at(go->names, field(fields, NAME));

		if (name && !fields.failed && go->text + field(fields, ENTRY) == start &&
		    start < end && op_symtab_add(table, start, end - start, name))
			return -1;
	}
	return 0;
}

/* A table pairs changes of a value with the distances for which they hold. Negative if unknown. */
static int32_t value_at(const struct op_go_table *go, uint32_t table, uint64_t distance)
{
	struct op_cursor in = from(go->values, table);
	uint32_t value = UINT32_MAX;

	for (uint64_t reached = 0; table;) {
		uint32_t change = (uint32_t)op_cursor_varint(&in);
		uint64_t length = (uint32_t)op_cursor_varint(&in) * go->instruction_size;

		if (!length || (!change && reached))
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		reached += length;
		if (distance < reached)
			return (int32_t)value;
	}
	return -1;
}

const char *op_go_locate(const struct op_go_table *go, uint64_t address, uint32_t *line)
{
	uint64_t low = 0, high = go->count;

	if (!high || address < start_of(go, 0) || address >= start_of(go, high))
		return NULL;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (start_of(go, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	struct op_cursor fields = fields_of(go, low);
	int32_t file = value_at(go, field(fields, FILE_TABLE), address - start_of(go, low));
	int32_t number = value_at(go, field(fields, LINE_TABLE), address - start_of(go, low));
	uint64_t index = (uint64_t)field(fields, UNIT) + (uint32_t)file;

	if (file < 0 || number < 0 || index >= go->units.left / 4)
		return NULL;
	*line = (uint32_t)number;
	return string_at(go->files, field(go->units, index));
}
