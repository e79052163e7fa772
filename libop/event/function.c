// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/event/function.h"

#include <elf.h>
#include <string.h>

#include "libop/base/cursor.h"
#include "libop/base/file.h"

#define MAX_TABLE_SIZE (UINT64_C(256) << 20)
#define VERSION_HIDDEN 0x8000

struct elf {
	int fd;
	uint64_t size;
	bool wide;
	struct op_buf sections;
};

struct section {
	uint32_t type, link;
	uint64_t flags, address, offset, size;
};

struct symbol {
	uint32_t name;
	uint8_t info;
	uint16_t section;
	uint64_t value;
};

struct search {
	const char *name;
	struct symbol best;
	int rank; /* 0 until one is found */
	bool ambiguous;
};

static struct op_cursor load(const struct elf *elf, uint64_t offset, uint64_t size,
			     struct op_buf *into)
{
	bool fits = size <= MAX_TABLE_SIZE && size <= elf->size && offset <= elf->size - size;
	uint8_t *bytes = fits ? op_buf_reserve(into, size) : NULL;

	if (!bytes || op_read_at(elf->fd, bytes, size, offset))
		return (struct op_cursor){ .failed = true };
	into->len = size;
	return op_cursor_over(bytes, size);
}

static uint64_t take_word(const struct elf *elf, struct op_cursor *cursor)
{
	return op_cursor_le(cursor, elf->wide ? 8 : 4);
}

static size_t section_size(const struct elf *elf)
{
	return elf->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static size_t section_count(const struct elf *elf)
{
	return elf->sections.len / section_size(elf);
}

/* All zeros if there is no such section. */
static struct section section_at(const struct elf *elf, size_t index)
{
	struct op_cursor cursor = op_cursor_over(elf->sections.data, elf->sections.len);
	struct section section;

	op_cursor_take(&cursor, index * section_size(elf) + sizeof(Elf32_Word));
	section.type = op_cursor_u32(&cursor);
	section.flags = take_word(elf, &cursor);
	section.address = take_word(elf, &cursor);
	section.offset = take_word(elf, &cursor);
	section.size = take_word(elf, &cursor);
	section.link = op_cursor_u32(&cursor);
	return section;
}

static struct section section_of_type(const struct elf *elf, uint32_t type)
{
	for (size_t i = 0; i < section_count(elf); i++)
		if (section_at(elf, i).type == type)
			return section_at(elf, i);
	return (struct section){ 0 };
}

static bool read_sections(struct elf *elf)
{
	op_auto_buf struct op_buf bytes = { 0 };
	struct op_cursor header = load(elf, 0, sizeof(Elf64_Ehdr), &bytes);
	const uint8_t *ident = op_cursor_take(&header, EI_NIDENT);

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB)
		return false;
	elf->wide = ident[EI_CLASS] == ELFCLASS64;
	op_cursor_take(&header, elf->wide ? 24 : 16); /* e_type to e_phoff */
	uint64_t offset = take_word(elf, &header);

	op_cursor_take(&header, 12); /* e_flags to e_shentsize */
	return !load(elf, offset, op_cursor_u16(&header) * section_size(elf), &elf->sections)
			.failed;
}

static struct symbol take_symbol(const struct elf *elf, struct op_cursor *table)
{
	struct symbol symbol = { .name = op_cursor_u32(table) };

	if (!elf->wide) {
		symbol.value = op_cursor_u32(table);
		op_cursor_u32(table);
	}
	symbol.info = (uint8_t)op_cursor_u16(table);
	symbol.section = op_cursor_u16(table);
	if (elf->wide) {
		symbol.value = op_cursor_u64(table);
		op_cursor_u64(table);
	}
	return symbol;
}

/* An exported function comes before a static one, and its default version before older ones. */
static void search_table(const struct elf *elf, uint32_t type, struct search *search)
{
	op_auto_buf struct op_buf table_bytes = { 0 };
	op_auto_buf struct op_buf name_bytes = { 0 };
	op_auto_buf struct op_buf version_bytes = { 0 };
	struct section section = section_of_type(elf, type);
	struct op_cursor table = load(elf, section.offset, section.size, &table_bytes);

	section = section_at(elf, section.link);
	struct op_cursor names = load(elf, section.offset, section.size, &name_bytes);

	section = type == SHT_DYNSYM ? section_of_type(elf, SHT_GNU_versym) : (struct section){ 0 };
	struct op_cursor versions = load(elf, section.offset, section.size, &version_bytes);
	size_t size = strlen(search->name) + 1;

	while (table.left) {
		struct symbol symbol = take_symbol(elf, &table);
		bool old = op_cursor_u16(&versions) & VERSION_HIDDEN;
		int kind = ELF64_ST_TYPE(symbol.info);
		int rank = ELF64_ST_BIND(symbol.info) == STB_LOCAL ? 1 : old ? 2 : 3;
		struct op_cursor at = names;

		op_cursor_take(&at, symbol.name);
		const uint8_t *name = op_cursor_take(&at, size);

		if (table.failed || !name || symbol.section == SHN_UNDEF || rank < search->rank ||
		    (kind != STT_FUNC && kind != STT_GNU_IFUNC) ||
		    memcmp(name, search->name, size) != 0)
			continue;
		if (rank > search->rank)
			*search = (struct search){ search->name, symbol, rank, false };
		search->ambiguous |= symbol.value != search->best.value;
	}
}

static int locate(struct elf *elf, const char *path, const char *name, uint64_t *offset,
		  struct op_error *error)
{
	struct search search = { .name = name };

	if (!read_sections(elf))
		return op_fail(error, ENOEXEC, "%s is not an ELF file, or is damaged", path);
	search_table(elf, SHT_DYNSYM, &search);
	if (!search.rank)
		search_table(elf, SHT_SYMTAB, &search);
	if (!search.rank)
		return op_fail(error, ENOENT,
			       "%s has no function %s. `nm` and `nm -D` list those that it has.",
			       path, name);
	if (search.ambiguous)
		return op_fail(error, EINVAL, "%s has several functions named %s", path, name);
	if (ELF64_ST_TYPE(search.best.info) == STT_GNU_IFUNC)
		return op_fail(
			error, EINVAL,
			"%s only chooses an implementation when %s is loaded; name one of those",
			name, path);
	struct section code = section_at(elf, search.best.section);
	uint64_t within = search.best.value - code.address;

	*offset = op_add_saturated(code.offset, within);
	if (code.type != SHT_PROGBITS || !(code.flags & SHF_EXECINSTR) || within >= code.size ||
	    *offset >= elf->size)
		return op_fail(error, ENOEXEC, "%s does not hold the code of %s", path, name);
	return 0;
}

int op_function_offset(const char *path, const char *name, uint64_t *offset, struct op_error *error)
{
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	if (fd < 0)
		return op_fail_errno(error, "cannot read %s", path);
	struct elf elf = { .fd = fd, .size = (uint64_t)status.st_size };
	int result = locate(&elf, path, name, offset, error);

	op_buf_free(&elf.sections);
	return result;
}
