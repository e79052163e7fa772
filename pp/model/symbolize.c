// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/symbolize.h"

#include <string.h>

#include "libop/base/map.h"
#include "libop/image/symtab.h"

/* Everything that is known about one image. */
struct resolver {
	struct pp_profile *profile;
	const struct pp_request *request;
	struct pp_image *image;

	struct op_binary binary;
	uint64_t text_start; /* of a vmlinux file */
	struct op_symtab from_file;
	const struct op_symtab *stored;
	struct op_lines lines;
	struct op_map symbols; /* from an op_function, or NULL, to its pp_symbol */
};

static void resolver_free(struct resolver *resolver)
{
	op_map_free(&resolver->symbols);
	op_lines_close(&resolver->lines);
	op_symtab_free(&resolver->from_file);
	op_binary_close(&resolver->binary);
}

static bool is_vmlinux(const struct op_image *image)
{
	return image->kind == OP_IMAGE_KERNEL && strcmp(image->path, OP_KALLSYMS_PATH) != 0 &&
	       strcmp(image->path, OP_NO_VMLINUX_PATH) != 0;
}

/* These return -1 without memory. */

static int open_file(struct resolver *resolver)
{
	struct pp_image *image = resolver->image;
	const struct op_image *stored = image->stored;
	struct op_binary *binary = &resolver->binary;
	bool vmlinux = is_vmlinux(stored);

	if (stored->kind != OP_IMAGE_FILE && !vmlinux)
		return 0;
	/* The user named the vmlinux file, so it is trusted if it cannot be checked. */
	image->state = op_binary_open(binary, &resolver->request->search, stored->path,
				      vmlinux && !*stored->identity ? NULL : stored->identity);
	if (image->state != OP_BINARY_FOUND)
		return 0;
	if (vmlinux &&
	    !op_elf_symbol_value(op_binary_symbols(binary), "_stext", &resolver->text_start)) {
		op_binary_close(binary);
		return 0;
	}
	image->modified = binary->modified;
	image->stripped = !op_elf_section(op_binary_symbols(binary), SHT_SYMTAB);
	image->file = op_pool_string(&resolver->profile->strings, binary->path);
	if (!image->file || op_symtab_add_elf(&resolver->from_file, op_binary_symbols(binary)))
		return -1;
	op_symtab_finish(&resolver->from_file);
	if (resolver->request->depth < PP_DEPTH_LINES)
		return 0;
	return op_lines_open(&resolver->lines, binary);
}

static int locate(struct resolver *resolver, uint64_t vma, enum op_line_choice choice,
		  struct op_location *location)
{
	return op_lines_find(&resolver->lines, vma, choice, &resolver->profile->strings, location);
}

static bool is_wanted(const struct pp_request *request, const char *name, const char *raw_name)
{
	const struct op_list *include = &request->include_symbols;
	const struct op_list *exclude = &request->exclude_symbols;

	return (!include->len || op_list_has(include, name) || op_list_has(include, raw_name)) &&
	       !op_list_has(exclude, name) && !op_list_has(exclude, raw_name);
}

static int describe(struct resolver *resolver, const struct op_function *function, uint64_t vma,
		    struct pp_symbol *symbol)
{
	if (!function) {
		bool has_names =
			resolver->from_file.functions.len || resolver->stored->functions.len;

		symbol->name = has_names ? "(no symbols)" : resolver->image->name;
		symbol->wanted = is_wanted(resolver->request, symbol->name, symbol->name);
		return 0;
	}
	symbol->name = op_demangle(&resolver->profile->strings, function->name,
				   resolver->request->demangling);
	if (!symbol->name)
		return -1;
	symbol->named = true;
	symbol->vma = vma;
	symbol->wanted = is_wanted(resolver->request, symbol->name, function->name);
	if (locate(resolver, vma, OP_LINE_EXECUTED, &symbol->location))
		return -1;
	return locate(resolver, vma, OP_LINE_OPENING, &symbol->opening);
}

static struct pp_symbol *symbol_for(struct resolver *resolver, const struct op_function *function,
				    uint64_t vma)
{
	struct op_map_slot *slot = op_map_put(&resolver->symbols, (uintptr_t)function);

	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	struct pp_symbol *symbol = calloc(1, sizeof(*symbol));

	if (!symbol || op_vec_push(&resolver->profile->symbols, symbol)) {
		free(symbol);
		return NULL;
	}
	slot->pointer = symbol;
	return describe(resolver, function, vma, symbol) ? NULL : symbol;
}

static int resolve(struct resolver *resolver, struct pp_entry *entry)
{
	const struct op_function *function = NULL;
	uint64_t offset = entry->place.offset, start = 0;
	bool in_file = resolver->binary.file.handle;

	entry->vma = resolver->text_start + offset;
	if (in_file && resolver->image->stored->kind == OP_IMAGE_FILE)
		in_file = op_elf_address(&resolver->binary.file, offset, &entry->vma);
	if (in_file) {
		if (locate(resolver, entry->vma, OP_LINE_EXECUTED, &entry->location))
			return -1;
		function = op_symtab_find(&resolver->from_file, entry->vma);
		start = function ? function->start : 0;
	}
	if (!function) {
		function = op_symtab_find(resolver->stored, offset);
		start = function ? entry->vma - (offset - function->start) : 0;
	}
	entry->symbol = symbol_for(resolver, function, start);
	return entry->symbol ? 0 : -1;
}

static void count(struct pp_image *image, const struct pp_entry *entry)
{
	image->samples = op_add_saturated(image->samples, entry->tally.count);
	if (entry->symbol->wanted && !entry->symbol->named)
		image->unnamed = op_add_saturated(image->unnamed, entry->tally.count);
}

/* Resolves the entries from *next on that lie in the same image, and steps over them. */
static int resolve_image(struct pp_profile *profile, const struct pp_request *request,
			 struct op_symtab *stored, size_t *next)
{
	struct pp_entry *entries = profile->entries.at;
	uint32_t id = entries[*next].place.image;
	OP_GUARD(resolver_free)
	struct resolver resolver = {
		.profile = profile,
		.request = request,
		.image = &profile->images.at[id],
		.stored = &stored[id],
	};
	const struct pp_entry *last = NULL;

	op_symtab_finish(&stored[id]);
	if (open_file(&resolver))
		return -1;
	for (; *next < profile->entries.len && entries[*next].place.image == id; ++*next) {
		struct pp_entry *entry = &entries[*next];

		if (last && last->place.offset == entry->place.offset) {
			entry->symbol = last->symbol;
			entry->vma = last->vma;
			entry->location = last->location;
		} else if (resolve(&resolver, entry)) {
			return -1;
		}
		count(resolver.image, entry);
		last = entry;
	}
	return 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct pp_entry *a = left, *b = right;

	return OP_COMPARE(a->place.image, b->place.image)
		       ?: OP_COMPARE(a->place.offset, b->place.offset);
}

int pp_symbolize(struct pp_profile *profile, const struct pp_request *request,
		 struct op_error *error)
{
	const struct op_catalog *catalog = &profile->reader.catalog;
	op_auto_free struct op_symtab *stored = calloc(profile->images.len, sizeof(*stored));
	int result = 0;

	if (!stored)
		return op_fail_memory(error);
	for (uint32_t id = 1; !result && id <= op_catalog_count(catalog, OP_SYMBOL); id++) {
		const struct op_symbol *symbol = op_catalog_symbol(catalog, id);

		result = op_symtab_add(&stored[symbol->image], symbol->offset, symbol->size,
				       symbol->name);
	}
	op_vec_sort(&profile->entries, compare_places);
	for (size_t next = 0; !result && next < profile->entries.len;)
		result = resolve_image(profile, request, stored, &next);
	for (size_t id = 0; id < profile->images.len; id++)
		op_symtab_free(&stored[id]);
	return result ? op_fail_memory(error) : 0;
}
