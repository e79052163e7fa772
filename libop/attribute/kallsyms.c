// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/kallsyms.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "libop/base/cache.h"
#include "libop/base/cursor.h"
#include "libop/base/file.h"

enum {
	MAX_LINE = 1024,
	MAX_CACHE_SIZE = 64 << 20,
	TEXT_START_WITHIN = 64
};

struct line {
	char text[MAX_LINE];
	uint64_t address;
	const char *name, *owner;
};

/* Reads the next "ADDRESS TYPE NAME[\t[OWNER]]" that names code. */
static bool next_function(FILE *file, struct line *line)
{
	while (fgets_unlocked(line->text, sizeof(line->text), file)) {
		char *rest;

		line->address = strtoull(line->text, &rest, 16);
		if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
			continue;
		/* On arm64 the end of the code is marked as data. */
		if (!strchr("tTwW", rest[1]) && strcmp(rest + 3, "_etext\n") != 0)
			continue;
		rest += 3;
		line->name = strsep(&rest, "\t\n");
		line->owner = "";
		if (rest && *rest == '[') {
			rest++;
			line->owner = strsep(&rest, "]");
		}
		if (line->name[0] != '$') /* Arm's mapping symbols are no functions */
			return true;
	}
	return false;
}

uint64_t op_kallsyms_early_symbol(const char *path, const char *name)
{
	op_auto_fclose FILE *file = fopen(path, "re");
	struct line line;

	for (int i = 0; file && i < TEXT_START_WITHIN && next_function(file, &line); i++)
		if (strcmp(line.name, name) == 0)
			return line.address;
	return 0;
}

static uint32_t add_string(struct op_kallsyms *table, const char *text)
{
	uint32_t offset = (uint32_t)table->strings.len;

	op_buf_put(&table->strings, text, strlen(text) + 1);
	return offset;
}

static int add_symbol(struct op_kallsyms *table, const char *name, const char *owner,
		      uint64_t address)
{
	struct op_kallsym symbol = { address, add_string(table, name), add_string(table, owner) };

	return table->strings.failed ? -1 : op_vec_push(&table->symbols, symbol);
}

/* The kernel lists the best name for an address first, and its own traces use that one. */
static int compare_symbols(const void *left, const void *right)
{
	const struct op_kallsym *a = left, *b = right;

	return OP_COMPARE(a->address, b->address) ?: OP_COMPARE(a->name, b->name);
}

static void sort_symbols(struct op_kallsyms *table)
{
	size_t kept = 0;

	op_vec_sort(&table->symbols, compare_symbols);
	op_vec_each(symbol, &table->symbols)
		if (!kept || table->symbols.at[kept - 1].address != symbol->address)
			table->symbols.at[kept++] = *symbol;
	table->symbols.len = kept;
}

/* The cache file is this header, the symbols and the strings, in the machine's own layout. */
struct cache_header {
	uint64_t checksum, symbols; /* the checksum covers all that follows it */
};

/* Every recording pays for this over megabytes, and zlib's CRC takes four times as long. */
static uint64_t checksum(const uint8_t *file, size_t size)
{
	struct op_cursor in = op_cursor_over(file + sizeof(uint64_t), size - sizeof(uint64_t));
	uint64_t sum = size;

	while (in.left >= sizeof(sum))
		sum = ((sum << 5 | sum >> 59) ^ op_cursor_u64(&in)) * UINT64_C(0x9e3779b97f4a7c15);
	return sum ^ op_cursor_le(&in, in.left);
}

static bool load_cache(struct op_kallsyms *table, int dir, const char *name)
{
	struct stat status;

	if (fstatat(dir, name, &status, 0) || status.st_size > MAX_CACHE_SIZE ||
	    (size_t)status.st_size <= sizeof(struct cache_header))
		return false;
	table->mapped_size = (size_t)status.st_size;
	struct cache_header *header = table->mapped = op_cache_map(dir, name, table->mapped_size);
	size_t size = table->mapped_size - sizeof(*header);

	if (!header || !header->symbols || header->symbols > (size - 1) / sizeof(struct op_kallsym))
		return false;
	size -= header->symbols * sizeof(struct op_kallsym);
	table->symbols.at = (struct op_kallsym *)(header + 1);
	table->symbols.len = header->symbols;
	table->strings.data = (uint8_t *)(table->symbols.at + header->symbols);
	table->strings.len = size;
	op_vec_each(symbol, &table->symbols)
		if (symbol->name >= size || symbol->owner >= size)
			return false;
	return !table->strings.data[size - 1] &&
	       checksum(table->mapped, table->mapped_size) == header->checksum;
}

static void save_cache(const struct op_kallsyms *table, int dir, const char *name)
{
	struct cache_header header = { .symbols = table->symbols.len };
	op_auto_buf struct op_buf file = { 0 };

	op_buf_put(&file, &header, sizeof(header));
	op_buf_put(&file, table->symbols.at, table->symbols.len * sizeof(struct op_kallsym));
	op_buf_put(&file, table->strings.data, table->strings.len);
	if (file.failed)
		return;
	header.checksum = checksum(file.data, file.len);
	memcpy(file.data, &header, sizeof(header));
	op_cache_store(dir, name, file.data, file.len);
}

static int parse_core(struct op_kallsyms *table, const char *path, uint64_t text_start)
{
	op_auto_fclose FILE *file = fopen(path, "re");
	struct line line;

	while (file && next_function(file, &line) && !line.owner[0]) {
		if (line.address >= text_start &&
		    add_symbol(table, line.name, "", line.address - text_start))
			return -1;
		if (strcmp(line.name, "_etext") == 0) {
			sort_symbols(table);
			return 0;
		}
	}
	if (file)
		errno = ENODATA;
	return -1;
}

int op_kallsyms_read_core(struct op_kallsyms *table, const char *path, uint64_t text_start,
			  const char *identity)
{
	op_auto_close int cache = identity[0] ? op_cache_open() : -1;
	char name[NAME_MAX];

	snprintf(name, sizeof(name), "kallsyms-2-%s", identity);
	if (cache >= 0 && load_cache(table, cache, name))
		return 0;
	op_kallsyms_free(table);
	if (parse_core(table, path, text_start)) {
		op_kallsyms_free(table);
		return -1;
	}
	if (cache < 0)
		return 0;
	struct op_kallsyms saved = { 0 };

	/* The file's pages are fewer, and the kernel can take them back. */
	save_cache(table, cache, name);
	bool loaded = load_cache(&saved, cache, name);

	op_kallsyms_free(loaded ? table : &saved);
	if (loaded)
		*table = saved;
	return 0;
}

int op_kallsyms_read_others(struct op_kallsyms *table, const char *path,
			    struct op_meanwhile meanwhile)
{
	op_auto_fclose FILE *file = fopen(path, "re");
	struct line line;

	op_kallsyms_free(table);
	for (size_t lines = 1; file && next_function(file, &line); lines++) {
		op_pace(meanwhile, lines);
		if (line.owner[0] && add_symbol(table, line.name, line.owner, line.address)) {
			op_kallsyms_free(table);
			return -1;
		}
	}
	sort_symbols(table);
	return file ? 0 : -1;
}

int op_kallsyms_extract(struct op_kallsyms *table, const struct op_kallsyms *from,
			const char *owner, uint64_t start, uint64_t size)
{
	const struct op_kallsym *before = op_kallsyms_find(from, start - 1);

	op_kallsyms_free(table);
	for (size_t i = before ? (size_t)(before - from->symbols.at) + 1 : 0;
	     i < from->symbols.len && from->symbols.at[i].address - start < size; i++) {
		const struct op_kallsym *symbol = &from->symbols.at[i];

		if (strcmp(op_kallsyms_string(from, symbol->owner), owner) == 0 &&
		    add_symbol(table, op_kallsyms_string(from, symbol->name), "",
			       symbol->address - start))
			return -1;
	}
	return 0;
}

const struct op_kallsym *op_kallsyms_find(const struct op_kallsyms *table, uint64_t address)
{
	size_t low = 0, high = table->symbols.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->symbols.at[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &table->symbols.at[low - 1] : NULL;
}

void op_kallsyms_free(struct op_kallsyms *table)
{
	if (table->mapped) {
		munmap(table->mapped, table->mapped_size);
	} else {
		op_vec_free(&table->symbols);
		op_buf_free(&table->strings);
	}
	*table = (struct op_kallsyms){ 0 };
}
