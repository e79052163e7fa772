// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/symtab.h"

#include <string.h>

#include "libop/base/text.h"

/* Steps through the entries of a symbol section. */
struct walk {
	Elf *elf;
	Elf_Data *data;
	size_t strings;
	int index;
	GElf_Sym symbol;
	const char *name;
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

	return op_vec_push(&table->functions, function);
}

/* The name that a programmer would write comes first: "write", not "__GI___libc_write". */
static unsigned rank_of(const GElf_Sym *symbol, const char *name)
{
	unsigned underscores = (unsigned)OP_MIN(strspn(name, "_"), (size_t)3);
	unsigned binding = GELF_ST_BIND(symbol->st_info);

	return (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE ? 16U : 0U) +
	       (binding == STB_LOCAL ? 8U : 0U) + 2 * underscores + (binding == STB_WEAK);
}

/* The end of the executable section that holds the symbol, or 0 if it names no code. */
static uint64_t code_end(const struct walk *walk)
{
	const GElf_Sym *symbol = &walk->symbol;
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT)
		return 0;
	/* Arm's mapping symbols, such as $x, and the assembler's own labels */
	if (!*walk->name || (type == STT_NOTYPE && *walk->name == '$') ||
	    op_starts_with(walk->name, ".L"))
		return 0;
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(walk->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) || symbol->st_value < section.sh_addr)
		return 0;
	return op_add_saturated(section.sh_addr, section.sh_size);
}

static const char *without_version(struct op_symtab *table, const char *name)
{
	const char *at = strchr(name + 1, '@');

	if (!at)
		return name;
	uint32_t id = op_pool_add(&table->names, name, (size_t)(at - name));

	return id ? op_pool_get(&table->names, id)->bytes : NULL;
}

int op_symtab_add_elf(struct op_symtab *table, const struct op_elf *elf)
{
	Elf_Scn *full = op_elf_section(elf, SHT_SYMTAB);

	for (struct walk walk = walk_over(elf, full ?: op_elf_section(elf, SHT_DYNSYM));
	     walk_next(&walk);) {
		uint64_t limit = code_end(&walk);

		/* .dynsym has gaps, so the next entry does not tell where a function ends. */
		if (walk.symbol.st_value >= limit || (!full && !walk.symbol.st_size))
			continue;
		const char *name = without_version(table, walk.name);

		if (!name || op_symtab_add(table, walk.symbol.st_value, walk.symbol.st_size, name))
			return -1;
		struct op_function *added = &table->functions.at[table->functions.len - 1];

		added->limit = limit;
		added->rank = rank_of(&walk.symbol, name);
	}
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct op_function *a = left, *b = right;

	return OP_COMPARE(a->start, b->start)		       ?:
	       OP_COMPARE(b->end, a->end)		       ?:
	       OP_COMPARE(a->rank, b->rank)		       ?:
	       OP_COMPARE(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name);
}

static const struct op_function *covering(const struct op_function *nearest, uint64_t address)
{
	while (nearest && nearest->end <= address)
		nearest = nearest->enclosing;
	return nearest;
}

void op_symtab_finish(struct op_symtab *table)
{
	struct op_function *all = table->functions.at;
	size_t count = table->functions.len, kept = 0;

	op_vec_sort(&table->functions, compare_functions);
	for (size_t i = 0; i < count; i++) {
		struct op_function function = all[i];
		const struct op_function *outer =
			kept ? covering(&all[kept - 1], function.start) : NULL;

		if (outer && outer->start == function.start && outer->end == function.end)
			continue; /* an alias */
		if (function.end == function.start) {
			if (outer || function.limit <= function.start)
				continue; /* a label inside a function, or one of no known extent */
			size_t next = i + 1;

			while (next < count && all[next].start == function.start)
				next++;
			function.end = next < count ? OP_MIN(all[next].start, function.limit)
						    : function.limit;
		}
		function.enclosing = outer;
		all[kept++] = function;
	}
	table->functions.len = kept;
}

const struct op_function *op_symtab_find(const struct op_symtab *table, uint64_t address)
{
	size_t low = 0, high = table->functions.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->functions.at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? covering(&table->functions.at[low - 1], address) : NULL;
}

void op_symtab_free(struct op_symtab *table)
{
	op_vec_free(&table->functions);
	op_pool_free(&table->names);
}
