// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/resolve.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/progress.h"
#include "libop/image/go.h"
#include "pp/model/code.h"
#include "pp/model/lineage.h"

/* An address whose source is wanted: a site's, or the start of a symbol. */
struct question {
	uint64_t address;
	struct pp_site *site;
	struct pp_symbol *symbol;
};

struct resolver {
	struct pp_profile *profile;
	const struct pp_request *request;
	struct pp_image *image;
	const struct op_symtab *stored;

	struct pp_code code;
	OP_VEC(struct question) questions;
	struct op_map symbols; /* from an op_function, or NULL, to its pp_symbol */
	struct op_pool inlined_keys;
	OP_VEC(struct pp_symbol *) inlined; /* by the IDs of their keys */
};

static void resolver_free(struct resolver *resolver)
{
	pp_code_close(&resolver->code);
	op_vec_free(&resolver->questions);
	op_map_free(&resolver->symbols);
	op_pool_free(&resolver->inlined_keys);
	op_vec_free(&resolver->inlined);
}

/* The functions of this file return -1 or NULL without memory. */

static void *allocate(struct resolver *resolver, size_t count, size_t size)
{
	void *block = calloc(count, size);

	if (block && !op_vec_push(&resolver->profile->blocks, block))
		return block;
	free(block);
	return NULL;
}

static bool lacks_a_name(const struct pp_code *code, const struct pp_site *sites, size_t count)
{
	uint64_t address;

	for (size_t i = 0; i < count; i++) {
		if (!pp_code_address(code, sites[i].offset, &address))
			continue;
		const struct op_function *function = op_symtab_find(&code->names, address);

		if (!function || !function->name)
			return true;
	}
	return false;
}

/* The search for a module's file is slow, and seldom adds a name. */
static bool needs_file(const struct resolver *resolver, const struct pp_site *sites, size_t count)
{
	if (resolver->image->stored->kind != OP_IMAGE_MODULE || resolver->request->needs_code ||
	    resolver->request->depth >= PP_DEPTH_LINES)
		return true;
	for (size_t i = 0; i < count; i++)
		if (!op_symtab_find(resolver->stored, sites[i].offset))
			return true;
	return false;
}

static int open_file(struct resolver *resolver, const struct pp_site *sites, size_t count)
{
	struct pp_image *image = resolver->image;
	const struct op_binary *binary = &resolver->code.binary;

	if (needs_file(resolver, sites, count) &&
	    pp_code_open(&resolver->code, &resolver->request->search, image))
		return -1;
	image->state = resolver->code.state;
	if (!pp_code_is_open(&resolver->code))
		return 0;
	if (!op_elf_section(op_binary_symbols(binary), SHT_SYMTAB) &&
	    lacks_a_name(&resolver->code, sites, count) &&
	    pp_code_fetch_names(&resolver->code, &resolver->request->search))
		return -1;
	image->modified = binary->modified;
	image->stripped = !op_elf_section(op_binary_symbols(binary), SHT_SYMTAB);
	image->file = op_pool_string(&resolver->profile->strings, binary->path);
	return image->file ? 0 : -1;
}

void pp_symbol_filter(struct pp_symbol *symbol, const struct pp_request *request,
		      const char *raw_name)
{
	const struct op_list *include = &request->include_symbols;
	const struct op_list *exclude = &request->exclude_symbols;

	bool generated = symbol->image->stored->kind == OP_IMAGE_JIT;
	op_auto_buf struct op_buf lasting = { 0 }, lasting_raw = { 0 };
	const char *names[] = { symbol->name, raw_name, symbol->name, raw_name };
	bool included = !include->len;

	if (request->filters_lasting_names && (include->len || exclude->len)) {
		pp_lasting_name(&lasting, symbol->name, generated);
		pp_lasting_name(&lasting_raw, raw_name, generated);
		names[2] = op_buf_text(&lasting);
		names[3] = op_buf_text(&lasting_raw);
	}
	symbol->excluded = false;
	for (size_t i = 0; i < OP_COUNT(names); i++) {
		symbol->excluded |= op_list_has(exclude, names[i]);
		included |= op_list_has(include, names[i]);
	}
	symbol->wanted = included && !symbol->excluded;
}

static struct pp_symbol *new_symbol(struct resolver *resolver, const char *raw_name)
{
	const struct pp_request *request = resolver->request;
	const char *name = op_demangle(&resolver->profile->strings, raw_name, request->demangling);
	struct pp_symbol *symbol = name ? allocate(resolver, 1, sizeof(*symbol)) : NULL;

	if (!symbol)
		return NULL;
	*symbol = (struct pp_symbol){ .image = resolver->image, .name = name };
	pp_symbol_filter(symbol, request, raw_name);
	return symbol;
}

static struct pp_symbol *describe(struct resolver *resolver, const struct op_function *function,
				  uint64_t vma)
{
	const struct pp_image *image = resolver->image;
	char label[PATH_MAX];

	if (!function)
		return new_symbol(resolver, resolver->code.names.functions.len ||
							    resolver->stored->functions.len
						    ? "(no symbols)"
						    : image->name);
	if (!function->name)
		snprintf(label, sizeof(label), "%s+0x%" PRIx64, op_base_name(image->stored->path),
			 vma);
	struct pp_symbol *symbol = new_symbol(resolver, function->name ?: label);

	if (!symbol)
		return NULL;
	if (function->twin) {
		const char *twin = op_demangle(&resolver->profile->strings, function->twin,
					       resolver->request->demangling);

		/* The kinds of one C++ constructor differ only while they are mangled. */
		symbol->twin = twin != symbol->name ? twin : NULL;
	}
	symbol->named = function->name;
	symbol->vma = vma;
	symbol->size = function->end - function->start;
	return symbol;
}

static int ask(struct resolver *resolver, struct question question)
{
	if (resolver->request->depth < PP_DEPTH_LINES)
		return 0;
	return op_vec_push(&resolver->questions, question);
}

static int name_site(struct resolver *resolver, struct pp_site *site, struct pp_frame *frame)
{
	const struct op_function *function = NULL;
	uint64_t start = 0;

	site->vma = site->offset;
	site->frame = frame;
	bool in_file = pp_code_address(&resolver->code, site->offset, &site->vma);

	if (in_file) {
		function = op_symtab_find(&resolver->code.names, site->vma);
		start = function ? function->start : 0;
	}
	const struct op_function *stored =
		function && function->name ? NULL : op_symtab_find(resolver->stored, site->offset);

	if (stored) {
		function = stored;
		start = site->vma - (site->offset - stored->start);
	}
	struct op_map_slot *slot = op_map_put(&resolver->symbols, (uintptr_t)function);

	if (slot && !slot->pointer) {
		slot->pointer = describe(resolver, function, start);
		if (!slot->pointer ||
		    (in_file && function &&
		     ask(resolver, (struct question){ start, NULL, slot->pointer })))
			return -1;
	}
	if (!slot)
		return -1;
	frame->symbol = slot->pointer;
	return in_file ? ask(resolver, (struct question){ site->vma, site, NULL }) : 0;
}

static const struct pp_symbol *inlined_symbol(struct resolver *resolver,
					      const struct op_inlined *inlined)
{
	uint64_t key[] = { (uintptr_t)inlined->name, (uintptr_t)inlined->declared.file,
			   inlined->declared.line };
	uint32_t id = op_pool_add(&resolver->inlined_keys, key, sizeof(key));

	if (id <= resolver->inlined.len)
		return id ? resolver->inlined.at[id - 1] : NULL;
	struct pp_symbol *symbol =
		new_symbol(resolver, *inlined->name ? inlined->name : "(no name)");

	if (!symbol || op_vec_push(&resolver->inlined, symbol))
		return NULL;
	symbol->named = symbol->inlined = true;
	symbol->location = symbol->opening = inlined->declared;
	return symbol;
}

/* Puts the inlined functions in front of the site's one frame. */
static int locate_site(struct resolver *resolver, struct pp_site *site,
		       const struct op_source_query *answer)
{
	struct pp_frame *real = (struct pp_frame *)site->frame, *frames = NULL;
	struct op_location location = answer->location;
	size_t depth = 0, i = 0;

	site->gap = answer->gap;
	resolver->image->missing[answer->gap] =
		resolver->image->missing[answer->gap] ?: answer->missing;
	for (const struct op_inlined *call = answer->inlined; call; call = call->caller)
		depth++;
	if (depth && !(site->frame = frames = allocate(resolver, depth, sizeof(*frames))))
		return -1;
	for (const struct op_inlined *call = answer->inlined; i < depth; call = call->caller, i++) {
		frames[i] = (struct pp_frame){ inlined_symbol(resolver, call), location,
					       i + 1 < depth ? &frames[i + 1] : real };
		if (!frames[i].symbol)
			return -1;
		location = call->call;
	}
	real->location = location;
	return 0;
}

static int compare_questions(const void *left, const void *right)
{
	const struct question *a = left, *b = right;

	return OP_COMPARE(a->address, b->address);
}

/* Go's own table has lines where DWARF has none. */
static int locate_go(struct resolver *resolver, struct op_source_query *queries, size_t count)
{
	struct op_go_table go = { 0 };

	op_go_open(&go, &resolver->code.binary.file);
	for (struct op_source_query *query = queries; query < queries + count; query++) {
		struct op_location found = { 0 };

		if (!query->location.file)
			found.file = op_go_locate(&go, query->address, &found.line);
		if (!found.file)
			continue;
		found.file = op_pool_string(&resolver->profile->sources.strings, found.file);
		if (!found.file)
			return -1;
		query->location = query->opening = found;
		if (query->gap == OP_DEBUG_ABSENT)
			query->gap = OP_DEBUG_WHOLE;
	}
	return 0;
}

static int answer_questions(struct resolver *resolver)
{
	/* For OProfile a function opens at the last of the lines of its first address. */
	bool as_oprofile = op_identity_is_mtime(resolver->image->stored->identity, NULL);
	size_t count = resolver->questions.len;

	if (!count)
		return 0;
	op_auto_free struct op_source_query *queries = calloc(count, sizeof(*queries));
	struct op_source_request request = { &resolver->code.binary, &resolver->request->search,
					     resolver->request->depth >= PP_DEPTH_INLINES, queries,
					     count };

	if (!queries)
		return -1;
	op_vec_sort(&resolver->questions, compare_questions);
	for (size_t i = 0; i < count; i++)
		queries[i].address = resolver->questions.at[i].address;
	if (op_sources_find(&resolver->profile->sources, &request) ||
	    locate_go(resolver, queries, count))
		return -1;
	for (size_t i = 0; i < count; i++) {
		const struct question *question = &resolver->questions.at[i];

		if (question->site && locate_site(resolver, question->site, &queries[i]))
			return -1;
		if (question->symbol) {
			question->symbol->location = queries[i].location;
			question->symbol->opening =
				as_oprofile ? queries[i].location : queries[i].opening;
		}
	}
	return 0;
}

int pp_resolve(struct pp_profile *profile, const struct pp_request *request, struct pp_site *sites,
	       size_t count)
{
	struct pp_image *image = &profile->images.at[sites->image];
	OP_GUARD(resolver_free)
	struct resolver resolver = { profile, request, image, .stored = &image->recorded_names };
	struct pp_frame *frames = allocate(&resolver, count, sizeof(*frames));
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Reading the symbols of %s", image->short_name);
	if (!frames || open_file(&resolver, sites, count))
		return -1;
	for (size_t i = 0; i < count; i++) {
		sites[i].gap = request->depth >= PP_DEPTH_LINES ? OP_DEBUG_ABSENT : OP_DEBUG_WHOLE;
		if (name_site(&resolver, &sites[i], &frames[i]))
			return -1;
	}
	return answer_questions(&resolver);
}
