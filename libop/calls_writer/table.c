// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls_writer/table.h"

#include <inttypes.h>

#include "libop/calls_writer/table_probe.h"
#include "libop/image/names.h"
#include "libop/image/plt.h"

enum {
	SYMBOLS_IN_DEFINITION = 256
};

struct entry {
	struct opc_symbol symbol;
	const char *name;
	unsigned flags; /* of the trace */
	uint32_t shape;
	uint32_t captures; /* in the pool */
};

struct making {
	struct op_table_maker *maker;
	struct op_table_rules *rules;
	const struct op_binary *binary;
	unsigned coverage;
	bool hooks_library_calls;
	struct op_symtab symtab;
	struct op_pool names, captures;
	OP_VEC(struct entry) entries;
	OP_VEC(struct opc_patch) patches;
};

static void making_free(struct making *making)
{
	if (making->rules->signatures)
		op_signatures_use(making->rules->signatures, NULL);
	op_symtab_free(&making->symtab);
	op_pool_free(&making->names);
	op_pool_free(&making->captures);
	op_vec_free(&making->entries);
	op_vec_free(&making->patches);
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/* These belong to the instrumentation, to the loader, or to the throwing of exceptions. */
static bool is_machinery(const char *name)
{
	static const char *const names[] = { "mcount",
					     "_mcount",
					     "__fentry__",
					     "_mcleanup",
					     "__cyg_profile_func_enter",
					     "__cyg_profile_func_exit",
					     "__gmon_start__",
					     "__libc_start_main",
					     "__cxa_finalize",
					     "__cxa_throw",
					     "__cxa_rethrow",
					     "__cxa_begin_catch",
					     "__cxa_end_catch",
					     "__gxx_personality_v0",
					     "_Unwind_Resume",
					     NULL };

	return is_among(name, names) || op_starts_with(name, "__tunable_") ||
	       op_starts_with(name, "_dl_");
}

static bool sees_its_caller(const char *name)
{
	static const char *const names[] = { "dlopen", "dlmopen", "dlsym", "dlvsym", NULL };

	return is_among(name, names);
}

static int add(struct making *making, uint64_t start, uint64_t size, const char *name,
	       size_t length, unsigned flags)
{
	uint32_t id = op_pool_add(&making->names, name, length);
	struct entry *entry = id ? op_vec_add(&making->entries) : NULL;

	if (!entry)
		return -1;
	entry->symbol =
		(struct opc_symbol){ .start = start, .size = (uint32_t)OP_MIN(size, UINT32_MAX) };
	entry->name = op_pool_get(&making->names, id)->bytes;
	entry->flags = flags;
	return 0;
}

static bool is_instrumented(const struct making *making)
{
	return making->coverage & (OP_COVER_FUNCTIONS | OP_COVER_PATCHABLE);
}

static int add_functions(struct making *making)
{
	bool wants_all = is_instrumented(making) || making->rules->signatures;

	op_vec_each(function, &making->symtab.functions) {
		bool is_stub = op_ends_with(function->name, OP_PLT_SUFFIX);
		size_t length = strnlen(function->name, OP_MAX_NAME);

		/* A version follows the @, if it is not the PLT's. */
		length = OP_MIN(length, strcspn(function->name, "@") ?: length);
		if ((is_stub || wants_all) &&
		    add(making, function->start, function->end - function->start, function->name,
			length, is_stub ? OP_CALLS_IS_LIBRARY_CALL : 0))
			return -1;
	}
	return 0;
}

/* In a stripped binary, the unwind tables still tell the functions apart. */
static int add_nameless(struct making *making)
{
	char name[32];

	op_vec_each(range, &making->symtab.ranges) {
		if (op_symtab_find(&making->symtab, range->start) != range ||
		    op_symtab_find(&making->symtab, range->end - 1) != range)
			continue;
		snprintf(name, sizeof(name), "<%" PRIx64 ">", range->start);
		if (add(making, range->start, range->end - range->start, name, strlen(name), 0))
			return -1;
		making->entries.at[making->entries.len - 1].symbol.flags = OPC_NAMELESS;
	}
	return 0;
}

static int add_data(struct making *making)
{
	const struct op_elf *elf = op_binary_symbols(making->binary);
	struct op_symbol_walk walk = { .elf = elf,
				       .section_type = op_elf_section(elf, SHT_SYMTAB)
							       ? SHT_SYMTAB
							       : SHT_DYNSYM };

	while (op_symbol_walk_next(&walk))
		if (GELF_ST_TYPE(walk.symbol.st_info) == STT_OBJECT && walk.symbol.st_size &&
		    walk.symbol.st_shndx != SHN_UNDEF && walk.symbol.st_shndx != SHN_ABS &&
		    *walk.name && !op_starts_with(walk.name, ".L") &&
		    !op_symtab_find(&making->symtab, walk.symbol.st_value) &&
		    add(making, walk.symbol.st_value, 0, walk.name,
			OP_MIN(strcspn(walk.name, "@"), OP_MAX_NAME), OP_CALLS_IS_DATA))
			return -1;
	return 0;
}

/* Of several names for one address, the one with the fewest underscores before it comes first. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return OP_COMPARE(a->symbol.start, b->symbol.start)
		       ?: OP_COMPARE(b->symbol.size, a->symbol.size)
		       ?: OP_COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))
			  ?: strcmp(a->name, b->name);
}

static int gather(struct making *making)
{
	size_t kept = 0, room = OP_CALLS_MAX_SYMBOLS - 1 - making->maker->symbols;

	if (!is_instrumented(making) && !making->hooks_library_calls && !making->rules->signatures)
		return 0;
	if (op_names_read(&making->symtab, making->binary) || add_functions(making) ||
	    (is_instrumented(making) && add_nameless(making)) ||
	    (making->rules->signatures && add_data(making)))
		return -1;
	op_vec_sort(&making->entries, compare_entries);
	op_vec_each(entry, &making->entries)
		if (!kept || making->entries.at[kept - 1].symbol.start != entry->symbol.start)
			making->entries.at[kept++] = *entry;
	/* Half of what is left stays for other binaries. */
	making->entries.len = OP_MIN(kept, room / 2);
	return 0;
}

static int find_captures(struct making *making, struct entry *entry, const char *short_name)
{
	const struct op_signature_query query = { entry->name, short_name,
						  entry->flags & OP_CALLS_IS_LIBRARY_CALL
							  ? 0
							  : entry->symbol.start };
	op_auto_buf struct op_buf packed = { 0 };
	struct op_captures found = { 0 };

	if (op_signatures_find(making->rules->signatures, &query, &found, &entry->shape))
		return -1;
	if (!found.argument_count && !found.result_count)
		return 0;
	op_buf_put(&packed, &(struct opc_captures){ found.argument_count, found.result_count },
		   sizeof(struct opc_captures));
	op_buf_put(&packed, found.arguments, found.argument_count * sizeof(struct op_capture));
	op_buf_put(&packed, found.results, found.result_count * sizeof(struct op_capture));
	entry->captures =
		packed.failed ? 0 : op_pool_add(&making->captures, packed.data, packed.len);
	return entry->captures ? 0 : -1;
}

static bool find_jump(struct making *making, struct entry *entry, struct opc_patch *patch)
{
	/* Clang reports no return of a function that an exception leaves. */
	if (making->coverage & OP_COVER_CYG && strcmp(entry->name, "__cxa_begin_catch") == 0)
		entry->symbol.flags |= OPC_CATCHES;
	else if (!making->hooks_library_calls || is_machinery(entry->name))
		return false;
	if (!op_probe_jump(&making->binary->file, entry->symbol.start, patch))
		return false;
	if (sees_its_caller(entry->name))
		entry->symbol.flags |= OPC_SEES_CALLER;
	if (making->hooks_library_calls)
		making->coverage |= OP_COVER_LIBRARY_CALLS;
	return true;
}

static bool find_nops(struct making *making, const struct entry *entry, const char *short_name,
		      struct opc_patch *patch)
{
	if (!(making->coverage & OP_COVER_PATCHABLE) ||
	    !op_probe_nops(&making->binary->file, entry->symbol.start, patch) ||
	    patch->address + patch->size > entry->symbol.start + entry->symbol.size ||
	    !op_patterns_match(&making->rules->patched, entry->name, short_name) ||
	    op_patterns_match(&making->rules->unpatched, entry->name, short_name))
		return false;
	making->coverage |= OP_COVER_PATCHED;
	return true;
}

static int prepare(struct making *making, struct entry *entry)
{
	struct op_table_rules *rules = making->rules;
	bool is_stub = entry->flags & OP_CALLS_IS_LIBRARY_CALL;
	const char *short_name = entry->name;
	struct opc_patch patch;

	if (entry->flags & OP_CALLS_IS_DATA || (!is_stub && !is_instrumented(making)))
		return 0;
	if (rules->signatures || rules->filter.only.len || rules->filter.never.len ||
	    rules->patched.len)
		short_name = op_short_name(&making->names, entry->name);
	if (!short_name)
		return -1;
	bool is_patched = is_stub ? find_jump(making, entry, &patch)
				  : find_nops(making, entry, short_name, &patch);
	bool has_registers =
		is_patched || (!is_stub && making->coverage & (OP_COVER_MCOUNT | OP_COVER_FENTRY));

	patch.symbol = (uint32_t)(entry - making->entries.at);
	if (is_patched && op_vec_push(&making->patches, patch))
		return -1;
	if (!has_registers && !(making->coverage & OP_COVER_CYG))
		return 0;
	if (op_patterns_match(&rules->filter.only, entry->name, short_name))
		entry->symbol.flags |= OPC_CHOSEN;
	if (op_patterns_match(&rules->filter.never, entry->name, short_name))
		entry->symbol.flags |= OPC_MUTED;
	return rules->signatures && has_registers ? find_captures(making, entry, short_name) : 0;
}

static void put_symbol(struct op_buf *list, unsigned flags, uint32_t shape, const char *name)
{
	op_buf_varint(list, flags);
	op_buf_varint(list, shape);
	op_buf_put(list, name, strlen(name) + 1);
}

static void define_list(struct op_table_maker *maker, uint32_t image, size_t count,
			struct op_buf *list)
{
	if (list->failed)
		maker->writer->failure = ENOMEM;
	op_calls_define_numbers(maker->writer, OP_DEFINE_SYMBOLS, list->data, list->len, image,
				maker->symbols + 1, count);
	maker->symbols += count;
	list->len = 0;
}

static uint32_t define_one(struct op_table_maker *maker, uint32_t image, unsigned flags,
			   const char *name)
{
	op_auto_buf struct op_buf list = { 0 };

	if (maker->symbols == OP_CALLS_MAX_SYMBOLS - 1)
		return OPC_UNKNOWN_SYMBOL;
	put_symbol(&list, flags, 0, name);
	define_list(maker, image, 1, &list);
	return maker->symbols;
}

uint32_t op_table_define_symbol(struct op_table_maker *maker, unsigned flags, const char *name)
{
	return define_one(maker, 0, flags, name);
}

static void define_shapes(struct op_table_maker *maker)
{
	const struct op_pool *shapes = op_signatures_shapes(maker->rules->signatures);

	while (maker->shapes < shapes->entries.len) {
		const struct op_pool_entry *shape = op_pool_get(shapes, ++maker->shapes);

		op_calls_define_numbers(maker->writer, OP_DEFINE_SHAPE, shape->bytes, shape->size,
					maker->shapes);
	}
}

static void define(struct making *making, const char *path, struct opc_table *head)
{
	struct op_table_maker *maker = making->maker;
	op_auto_buf struct op_buf text = { 0 };
	struct op_identity identity = { "" };
	size_t count = 0;

	if (making->binary)
		op_identity_from_file(&identity, making->binary->file.fd);
	head->image = ++maker->images;
	op_buf_printf(&text, "%s%c%s%c", path, 0, identity.text, 0);
	op_calls_define_numbers(maker->writer, OP_DEFINE_IMAGE, text.data, text.len, head->image,
				making->coverage);
	if (maker->rules->signatures)
		define_shapes(maker);
	text.len = 0;
	op_vec_each(entry, &making->entries) {
		entry->symbol.id = maker->symbols + ++count;
		put_symbol(&text, entry->flags, entry->shape, entry->name);
		if (count < SYMBOLS_IN_DEFINITION &&
		    entry + 1 < making->entries.at + making->entries.len)
			continue;
		define_list(maker, head->image, count, &text);
		count = 0;
	}
	op_buf_printf(&text, "<unknown in %s>", op_base_name(path));
	head->unknown.id = define_one(maker, head->image, 0, op_buf_text(&text));
}

static int lay_out(struct making *making, struct opc_table head, struct op_buf *table)
{
	op_auto_free size_t *places = calloc(making->captures.entries.len + 1, sizeof(*places));
	size_t place = sizeof(head) + making->entries.len * sizeof(struct opc_symbol) +
		       making->patches.len * sizeof(struct opc_patch);

	if (!places)
		return -1;
	for (uint32_t id = 1; id <= making->captures.entries.len; id++) {
		places[id] = place;
		place += op_pool_get(&making->captures, id)->size;
	}
	head.symbol_count = (uint32_t)making->entries.len;
	head.patch_count = (uint32_t)making->patches.len;
	op_buf_put(table, &head, sizeof(head));
	op_vec_each(entry, &making->entries) {
		if (entry->captures)
			entry->symbol.captures = (uint32_t)(places[entry->captures] - table->len);
		op_buf_put(table, &entry->symbol, sizeof(entry->symbol));
	}
	op_buf_put(table, making->patches.at, making->patches.len * sizeof(struct opc_patch));
	op_vec_each(captures, &making->captures.entries)
		op_buf_put(table, captures->bytes, captures->size);
	return table->failed ? -1 : 0;
}

int op_table_make(struct op_table_maker *maker, const struct op_table_request *request,
		  struct op_buf *table, unsigned *coverage)
{
	struct op_table_rules *rules = maker->rules;
	OP_GUARD(making_free)
	struct making making = {
		.maker = maker,
		.rules = rules,
		.binary = request->binary,
		.coverage = request->is_program ? OP_COVER_PROGRAM : 0,
		.hooks_library_calls = !rules->no_library_calls &&
				       (request->is_program || rules->all_library_calls),
	};
	struct opc_table head = { 0 };

	if (making.binary) {
		making.coverage |= op_probe_coverage(&making.binary->file);
		if (rules->signatures)
			op_signatures_use(rules->signatures, making.binary);
		if (gather(&making))
			return -1;
	}
	op_vec_each(entry, &making.entries)
		if (prepare(&making, entry))
			return -1;
	define(&making, request->path, &head);
	*coverage = making.coverage;
	return lay_out(&making, head, table);
}

void op_table_rules_free(struct op_table_rules *rules)
{
	op_call_filter_free(&rules->filter);
	op_patterns_free(&rules->patched);
	op_patterns_free(&rules->unpatched);
	if (rules->signatures)
		op_signatures_free(rules->signatures);
}
