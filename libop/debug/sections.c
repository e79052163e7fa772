// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/sections.h"

#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "libop/base/cache.h"
#include "libop/base/clock.h"
#include "libop/base/parallel.h"
#include "libop/base/text.h"

#define GNU_MAGIC "ZLIB"
#define WORTH_CACHING (128 << 10)

/* The values of ELF's ch_type. */
enum packing {
	PACKING_ZLIB = 1,
	PACKING_ZSTD = 2,
};

const char *const op_section_names[OP_SECTIONS] = {
	[OP_SECTION_INFO] = "info",	    [OP_SECTION_LINE] = "line",
	[OP_SECTION_STR] = "str",	    [OP_SECTION_ABBREV] = "abbrev",
	[OP_SECTION_RANGES] = "ranges",	    [OP_SECTION_RNGLISTS] = "rnglists",
	[OP_SECTION_LINE_STR] = "line_str", [OP_SECTION_STR_OFFSETS] = "str_offsets",
	[OP_SECTION_ADDR] = "addr",	    [OP_SECTION_CU_INDEX] = "cu_index",
	[OP_SECTION_LOC] = "loc",	    [OP_SECTION_LOCLISTS] = "loclists",
};

struct packed {
	enum op_section section;
	uint32_t packing;
	uint64_t size;
	struct op_cursor bytes;
	bool unpacked;
};

struct reading {
	struct op_sections *sections;
	const struct op_elf *elf;
	struct packed packed[OP_SECTIONS];
	size_t packed_count;
};

/* OP_SECTIONS if it is none of ours. */
static enum op_section identify(const char *name, bool split)
{
	const char *rest = op_starts_with(name, ".debug_")    ? name + strlen(".debug_")
			   : op_starts_with(name, ".zdebug_") ? name + strlen(".zdebug_")
							      : "";

	for (enum op_section section = 0; section < OP_SECTIONS; section++) {
		const char *suffix = split && section != OP_SECTION_CU_INDEX ? ".dwo" : "";

		if (op_starts_with(rest, op_section_names[section]) &&
		    strcmp(rest + strlen(op_section_names[section]), suffix) == 0)
			return section;
	}
	return OP_SECTIONS;
}

static void *allocate(struct op_sections *sections, enum op_section section, size_t size)
{
	uint8_t *bytes = malloc(size + 1);

	if (bytes)
		bytes[size] = 0;
	return sections->owned[section] = bytes;
}

static bool decompress(uint8_t *to, const struct packed *packed)
{
	const struct op_cursor *from = &packed->bytes;
	uLongf size = packed->size;

	if (packed->packing == PACKING_ZSTD)
		return ZSTD_decompress(to, size, from->at, from->left) == size;
	return packed->packing == PACKING_ZLIB && !uncompress(to, &size, from->at, from->left) &&
	       size == packed->size;
}

/*
 * Names an entry by the very file, not by its build ID: a crafted file could claim any, and dwz
 * changes the sections but keeps the ID. Returns the cache, or -1.
 */
static int open_cache(const struct op_elf *elf, const struct packed *packed, char name[NAME_MAX])
{
	struct stat status;

	if (packed->size < WORTH_CACHING || fstat(elf->fd, &status) || !status.st_nlink)
		return -1;
	snprintf(name, NAME_MAX, "dwarf-1-%jx-%jx-%" PRIx64 "-%zx-%s", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino, op_nanoseconds(status.st_ctim), packed->bytes.left,
		 op_section_names[packed->section]);
	return op_cache_open();
}

static int unpack(void *context, size_t job, unsigned worker)
{
	struct reading *reading = context;
	struct op_sections *sections = reading->sections;
	struct packed *packed = &reading->packed[job];
	char name[NAME_MAX];
	op_auto_close int cache = open_cache(reading->elf, packed, name);
	uint8_t *bytes = cache < 0 ? NULL : op_cache_map(cache, name, packed->size + 1);

	(void)worker;
	sections->owned[packed->section] = bytes;
	sections->mapped[packed->section] = bytes;
	if (!bytes) {
		bytes = allocate(sections, packed->section, packed->size);
		if (!bytes || !decompress(bytes, packed))
			return bytes ? 0 : -1;
		if (cache >= 0)
			op_cache_store(cache, name, bytes, packed->size + 1);
	}
	sections->at[packed->section] = op_cursor_over(bytes, packed->size);
	packed->unpacked = true;
	return 0;
}

static void add_packed(struct reading *reading, enum op_section section, struct op_cursor bytes,
		       bool gnu)
{
	struct packed packed = { .section = section, .packing = PACKING_ZLIB };

	if (gnu) {
		op_cursor_take(&bytes, strlen(GNU_MAGIC));
		packed.size = be64toh(op_cursor_u64(&bytes));
	} else {
		size_t word = gelf_getclass(reading->elf->handle) == ELFCLASS64 ? 8 : 4;

		packed.packing = (uint32_t)op_cursor_le(&bytes, word);
		packed.size = op_cursor_le(&bytes, word);
		op_cursor_take(&bytes, word);
	}
	packed.bytes = bytes;
	if (bytes.failed || packed.size > OP_MAX_UNPACKED_SIZE ||
	    packed.size / OP_MAX_UNPACKED_RATIO > bytes.left)
		reading->sections->damaged = true;
	else
		reading->packed[reading->packed_count++] = packed;
}

/* libdw does not check that a string ends. Nearly always, the file has a zero further on. */
static int add_plain(struct reading *reading, enum op_section section, struct op_cursor bytes)
{
	size_t file_size = 0;
	const char *file = elf_rawfile(reading->elf->handle, &file_size);
	size_t last = (uintptr_t)bytes.at + bytes.left - 1 - (uintptr_t)file;

	if (!file || last >= file_size || !memchr(file + last, 0, file_size - last)) {
		void *copy = allocate(reading->sections, section, bytes.left);

		if (!copy)
			return -1;
		bytes.at = memcpy(copy, bytes.at, bytes.left);
	}
	reading->sections->at[section] = bytes;
	return 0;
}

static int add(struct reading *reading, enum op_section section, Elf_Scn *found, const char *name)
{
	Elf_Data *data = elf_getdata(found, NULL);
	GElf_Shdr header;

	if (!data || !data->d_buf || !data->d_size || !gelf_getshdr(found, &header)) {
		reading->sections->damaged = true;
		return 0;
	}
	struct op_cursor bytes = op_cursor_over(data->d_buf, data->d_size);
	bool gnu = op_starts_with(name, ".z") && bytes.left >= strlen(GNU_MAGIC) &&
		   memcmp(bytes.at, GNU_MAGIC, strlen(GNU_MAGIC)) == 0;

	if (!gnu && !(header.sh_flags & SHF_COMPRESSED))
		return add_plain(reading, section, bytes);
	add_packed(reading, section, bytes, gnu);
	return 0;
}

static int read_range(struct op_sections *sections, const struct op_elf *elf, bool split,
		      enum op_section first, enum op_section end)
{
	struct reading reading = { .sections = sections, .elf = elf };
	Elf_Scn *found[OP_SECTIONS + 1] = { 0 };
	const char *names[OP_SECTIONS + 1] = { 0 };
	GElf_Shdr header;
	size_t table;

	if (elf_getshdrstrndx(elf->handle, &table))
		return 0;
	/* Before linking, each type unit has its own section, ahead of the one for the code. */
	for (Elf_Scn *each = NULL; (each = elf_nextscn(elf->handle, each));) {
		if (!gelf_getshdr(each, &header) || header.sh_type == SHT_NOBITS ||
		    !header.sh_size || (header.sh_flags & SHF_GROUP))
			continue;
		const char *name = elf_strptr(elf->handle, table, header.sh_name) ?: "";
		enum op_section section = identify(name, split);

		found[section] = each;
		names[section] = name;
	}
	for (enum op_section section = first; section < end; section++)
		if (found[section] && add(&reading, section, found[section], names[section]))
			return -1;
	if (op_parallel(reading.packed_count, unpack, &reading))
		return -1;
	for (size_t i = 0; i < reading.packed_count; i++)
		sections->damaged |= !reading.packed[i].unpacked;
	return 0;
}

int op_sections_read(struct op_sections *sections, const struct op_elf *elf, bool split)
{
	return read_range(sections, elf, split, 0, OP_SECTION_LOC);
}

int op_sections_read_locations(struct op_sections *sections, const struct op_elf *elf, bool split)
{
	return read_range(sections, elf, split, OP_SECTION_LOC, OP_SECTIONS);
}

void op_sections_free(struct op_sections *sections)
{
	for (enum op_section section = 0; section < OP_SECTIONS; section++) {
		if (sections->mapped[section])
			munmap(sections->owned[section], sections->at[section].left + 1);
		else
			free(sections->owned[section]);
	}
	*sections = (struct op_sections){ 0 };
}
