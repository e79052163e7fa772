// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/symtab.h"

#include <string.h>

#include "libop/base/text.h"

#define VERSION_HIDDEN 0x8000

/* What counts against a name among its aliases: "write" comes before "__GI___libc_write". */
enum {
	RANK_WEAK = 1,
	RANK_UNDERSCORE = 2, /* for each of the first three */
	RANK_OLD_VERSION = 3,
	RANK_LOCAL = 16,
	RANK_INDIRECT = 32, /* it names what the code chooses, not the code itself */
	RANK_UNTYPED = 64,
};

/* Steps through the entries of a symbol section. */
struct walk {
	Elf *elf;
	Elf_Data *data;
	size_t strings;
	int index;
	GElf_Sym symbol;
	const char *name;

	Elf_Data *versions;    /* of .dynsym */
	size_t section_number; /* of the last symbol, which most often is that of the next */
	GElf_Shdr section;
};

static struct walk walk_over(const struct op_elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header))
		return (struct walk){ 0 };
	return (struct walk){ .elf = elf->handle,
			      .data = elf_getdata(section, NULL),
			      .strings = header.sh_link };
}

static bool walk_next(struct walk *walk)
{
	if (!walk->data || !gelf_getsym(walk->data, ++walk->index, &walk->symbol))
		return false;
	walk->name = elf_strptr(walk->elf, walk->strings, walk->symbol.st_name) ?: "";
	return true;
}

bool op_elf_symbol_value(const struct op_elf *elf, const char *name, uint64_t *value)
{
	for (struct walk walk = walk_over(elf, op_elf_section(elf, SHT_SYMTAB));
	     walk_next(&walk);) {
		if (walk.symbol.st_shndx != SHN_UNDEF && strcmp(walk.name, name) == 0) {
			*value = walk.symbol.st_value;
			return true;
		}
	}
	return false;
}

int op_symtab_add(struct op_symtab *table, uint64_t start, uint64_t size, const char *name)
{
	struct op_function function = {
		.start = start,
		.end = op_add_saturated(start, size),
		.name = name,
	};

	return name ? op_vec_push(&table->functions, function)
		    : op_vec_push(&table->ranges, function);
}

/* `version` is the name's own suffix, "@OLD" or "@@DEFAULT", or NULL. */
static bool is_old_version(const struct walk *walk, const char *version)
{
	GElf_Versym number;

	if (version)
		return version[1] != '@';
	return gelf_getversym(walk->versions, walk->index, &number) && (number & VERSION_HIDDEN);
}

static unsigned rank_of(const struct walk *walk, const char *version)
{
	unsigned type = GELF_ST_TYPE(walk->symbol.st_info), underscores = 0;
	unsigned binding = GELF_ST_BIND(walk->symbol.st_info);

	while (underscores < 3 && walk->name[underscores] == '_')
		underscores++;
	return (type == STT_NOTYPE) * RANK_UNTYPED + (type == STT_GNU_IFUNC) * RANK_INDIRECT +
	       (binding == STB_LOCAL) * RANK_LOCAL + (binding == STB_WEAK) * RANK_WEAK +
	       is_old_version(walk, version) * RANK_OLD_VERSION + underscores * RANK_UNDERSCORE;
}

/* The end of the executable section that holds the symbol, or 0 if it names no code. */
static uint64_t code_end(struct walk *walk)
{
	const GElf_Sym *symbol = &walk->symbol;
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr *section = &walk->section;

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT)
		return 0;
	/* Arm's mapping symbols, such as $x, and the assembler's own labels */
	if (!*walk->name || (type == STT_NOTYPE && *walk->name == '$') ||
	    op_starts_with(walk->name, ".L"))
		return 0;
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
		return 0;
	if (symbol->st_shndx != walk->section_number &&
	    !gelf_getshdr(elf_getscn(walk->elf, symbol->st_shndx), section))
		section->sh_flags = 0;
	walk->section_number = symbol->st_shndx;
	if (!(section->sh_flags & SHF_EXECINSTR) || symbol->st_value < section->sh_addr)
		return 0;
	return op_add_saturated(section->sh_addr, section->sh_size);
}

static int compare_aliases(const struct op_function *a, const struct op_function *b)
{
	return OP_COMPARE(a->rank, b->rank) ?:
	       OP_COMPARE(strnlen(a->name, OP_MAX_NAME), strnlen(b->name, OP_MAX_NAME)) ?:
	       strncmp(a->name, b->name, OP_MAX_NAME);
}

static int note_indirect(struct op_symtab *table, const struct op_function *function)
{
	const struct op_function *all = table->functions.at;
	bool first = !op_map_find(&table->indirect, function->start);
	struct op_map_slot *slot = op_map_put(&table->indirect, function->start);

	if (slot && (first || compare_aliases(function, &all[slot->number]) < 0))
		slot->number = (uint64_t)(function - all);
	return slot ? 0 : -1;
}

const char *op_symtab_indirect(const struct op_symtab *table, uint64_t resolver)
{
	const struct op_map_slot *slot = op_map_find(&table->indirect, resolver);

	return slot ? table->functions.at[slot->number].name : NULL;
}

static int add_symbol(struct op_symtab *table, const struct walk *walk, uint64_t limit)
{
	const char *name = walk->name;
	const char *version = memchr(name + 1, '@', strnlen(name + 1, OP_MAX_NAME));

	if (version) {
		uint32_t id = op_pool_add(&table->names, name, (size_t)(version - name));

		name = id ? op_pool_get(&table->names, id)->bytes : NULL;
	}
	if (!name || op_symtab_add(table, walk->symbol.st_value, walk->symbol.st_size, name))
		return -1;
	struct op_function *added = &table->functions.at[table->functions.len - 1];

	added->limit = limit;
	added->rank = rank_of(walk, version);
	return GELF_ST_TYPE(walk->symbol.st_info) == STT_GNU_IFUNC ? note_indirect(table, added)
								   : 0;
}

static int add_section(struct op_symtab *table, const struct op_elf *elf, uint32_t type)
{
	struct walk walk = walk_over(elf, op_elf_section(elf, type));

	if (type == SHT_DYNSYM)
		walk.versions = elf_getdata(op_elf_section(elf, SHT_GNU_versym), NULL);
	while (walk_next(&walk)) {
		uint64_t end = code_end(&walk);

		/* .dynsym has gaps, so the next entry does not tell where a function ends. */
		if (walk.symbol.st_value < end &&
		    add_symbol(table, &walk, type == SHT_DYNSYM ? 0 : end))
			return -1;
	}
	return 0;
}

int op_symtab_add_elf(struct op_symtab *table, const struct op_elf *elf)
{
	return add_section(table, elf, SHT_SYMTAB) ?: add_section(table, elf, SHT_DYNSYM);
}

int op_symtab_add_chosen(struct op_symtab *table, const struct op_elf *elf,
			 const char *const *names)
{
	for (struct walk walk = walk_over(elf, op_elf_section(elf, SHT_SYMTAB)); walk_next(&walk);)
		for (const char *const *name = names; *name && walk.symbol.st_size; name++)
			if (**name == *walk.name && strcmp(*name, walk.name) == 0 &&
			    walk.symbol.st_value < code_end(&walk) && add_symbol(table, &walk, 0))
				return -1;
	return 0;
}

static int compare_extents(const void *left, const void *right)
{
	const struct op_function *a = left, *b = right;

	return OP_COMPARE(a->start, b->start) ?: OP_COMPARE(b->end, a->end);
}

static int compare_functions(const void *left, const void *right)
{
	return compare_extents(left, right) ?: compare_aliases(left, right);
}

/* How many of the sorted functions start at or before the address. */
static size_t count_up_to(const struct op_function *all, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (all[middle].start <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* The innermost of the first `count` that holds the address, which none of them starts after. */
static const struct op_function *covering(const struct op_function *all, size_t count,
					  uint64_t address)
{
	const struct op_function *nearest = count ? &all[count - 1] : NULL;

	while (nearest && nearest->end <= address)
		nearest = nearest->enclosing;
	return nearest;
}

/*
 * Where the symbol at `index`, which has no size, ends. The symbols after it may have been
 * stripped, so it reaches no further than its unwind range, nor into the next.
 */
static uint64_t infer_end(const struct op_symtab *table, size_t index)
{
	const struct op_function *all = table->functions.at, *ranges = table->ranges.at;
	uint64_t start = all[index].start, end = 0;
	size_t before = count_up_to(ranges, table->ranges.len, start);
	const struct op_function *range = covering(ranges, before, start);

	for (; index < table->functions.len && all[index].start == start; index++)
		end = OP_MAX(end, all[index].limit);
	if (range && range->start == start)
		end = end ?: range->end;
	if (index < table->functions.len)
		end = OP_MIN(end, all[index].start);
	if (before < table->ranges.len)
		end = OP_MIN(end, ranges[before].start);
	return range ? OP_MIN(end, range->end) : end;
}

static void finish_ranges(struct op_symtab *table)
{
	struct op_function *all = table->ranges.at;

	op_vec_sort(&table->ranges, compare_extents);
	for (size_t i = 0; i < table->ranges.len; i++)
		all[i].enclosing = covering(all, i, all[i].start);
}

/* Aliases resemble one another or have reserved names. Functions that were folded do neither. */
static bool are_strangers(const char *a, const char *b)
{
	bool mangled = a[0] == '_' && (a[1] == 'Z' || a[1] == 'R');

	if (strnlen(a, OP_MAX_NAME) == OP_MAX_NAME || strnlen(b, OP_MAX_NAME) == OP_MAX_NAME ||
	    strstr(a, b) || strstr(b, a))
		return false;
	return mangled ? b[0] == '_' && b[1] == a[1] : a[0] != '_' && b[0] != '_';
}

void op_symtab_finish(struct op_symtab *table)
{
	struct op_function *all = table->functions.at, previous = { 0 };
	size_t kept = 0;

	op_map_free(&table->indirect);
	finish_ranges(table);
	op_vec_sort(&table->functions, compare_functions);
	for (size_t i = 0; i < table->functions.len; i++) {
		struct op_function function = all[i];

		if (i && compare_extents(&previous, &function) == 0) {
			if (function.end > function.start &&
			    are_strangers(previous.name, function.name))
				all[kept - 1].twin = function.name;
			continue;
		}
		previous = function;
		function.enclosing = covering(all, kept, function.start);
		/* Without a size, one that lies inside a function is only a label. */
		if (function.end == function.start && !function.enclosing)
			function.end = infer_end(table, i);
		if (function.end > function.start)
			all[kept++] = function;
	}
	table->functions.len = kept;
}

static const struct op_function *find(const struct op_function *all, size_t count, uint64_t address)
{
	return covering(all, count_up_to(all, count, address), address);
}

const struct op_function *op_symtab_find(const struct op_symtab *table, uint64_t address)
{
	return find(table->functions.at, table->functions.len, address)
		       ?: find(table->ranges.at, table->ranges.len, address);
}

void op_symtab_free(struct op_symtab *table)
{
	op_vec_free(&table->functions);
	op_vec_free(&table->ranges);
	op_map_free(&table->indirect);
	op_pool_free(&table->names);
}
