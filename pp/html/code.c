// SPDX-License-Identifier: GPL-2.0-or-later
/* A listing for each function that has code of its own, and an index that ties calls to them. */
#include <inttypes.h>

#include "pp/html/excerpts.h"
#include "pp/html/json.h"
#include "pp/html/report.h"
#include "pp/model/assembly.h"

enum {
	/* The hottest functions are listed whole, up to this many bytes of code in all. */
	WHOLE_BYTES = 768 << 10,
	CONTEXT = 6, /* in the others, the instructions on each side of a sampled one */
};

struct coder {
	const struct pp_html *html;
	FILE *out;
	struct op_sources sources;
	struct pp_excerpts excerpts;
	struct op_map sites;	 /* by innermost frame: the listing, from 1, and then its row */
	struct op_map whole;	 /* the symbols that are listed so */
	struct op_map scope_ids; /* by op_inlined */
	struct op_buf scopes;
	uint32_t listings;
};

static void coder_free(struct coder *coder)
{
	pp_excerpts_free(&coder->excerpts);
	op_sources_free(&coder->sources);
	op_map_free(&coder->sites);
	op_map_free(&coder->whole);
	op_map_free(&coder->scope_ids);
	op_buf_free(&coder->scopes);
}

/* An import of mere names makes up offsets for them. */
static bool has_address(const struct pp_call *call)
{
	return call->site && call->site->image->stored->kind != OP_IMAGE_NAMES;
}

/* Those functions that take no op_error return -1 without memory. */

/* The entries at the addresses of the report's calls. */
static int gather_sites(struct coder *coder, struct pp_row *all)
{
	const struct pp_profile *profile = coder->html->profile;

	op_vec_each(call, &coder->html->calls)
		if (has_address(*call) &&
		    !op_map_put(&coder->sites, (uintptr_t)(*call)->site->frame))
			return -1;
	if (pp_row_init(all, profile))
		return -1;
	op_vec_each(entry, &profile->entries)
		if (op_map_find(&coder->sites, (uintptr_t)entry->frame) && pp_row_add(all, entry))
			return -1;
	return 0;
}

static int choose_whole(struct coder *coder, const struct pp_row *all)
{
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };
	uint64_t budget = WHOLE_BYTES;

	if (pp_row_split(coder->html->profile, all, PP_BY_SYMBOL, &symbols))
		return -1;
	pp_rows_sort(&symbols, PP_BY_SYMBOL, &(struct pp_order){ 0 });
	op_vec_each(row, &symbols) {
		const struct pp_symbol *symbol = pp_row_entry(row)->symbol;

		/* No file, no cost. */
		if (symbol->image->file && symbol->size > budget)
			continue;
		budget -= symbol->image->file ? symbol->size : 0;
		if (!op_map_put(&coder->whole, (uintptr_t)symbol))
			return -1;
	}
	return 0;
}

static uint64_t scope_id(const struct coder *coder, const struct op_inlined *inlined)
{
	const struct op_map_slot *slot = op_map_find(&coder->scope_ids, (uintptr_t)inlined);

	return slot ? slot->number : 0;
}

/* Numbers a chain of inlined calls, from the inside. */
static int add_scopes(struct coder *coder, struct pp_excerpt_origin origin,
		      const struct op_inlined *inlined)
{
	for (; inlined && !scope_id(coder, inlined); inlined = inlined->caller) {
		struct op_map_slot *slot = op_map_put(&coder->scope_ids, (uintptr_t)inlined);

		if (!slot)
			return -1;
		slot->number = coder->scope_ids.len;
		op_buf_printf(&coder->scopes,
			      ",[%" PRIu64 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]",
			      inlined->caller
				      ? scope_id(coder, inlined->caller) ?: coder->scope_ids.len + 1
				      : 0,
			      pp_excerpt_file(&coder->excerpts, origin, inlined->declared.file),
			      inlined->declared.line,
			      pp_excerpt_file(&coder->excerpts, origin, inlined->call.file),
			      inlined->call.line);
	}
	return 0;
}

/* Gives the lines of an instruction to its function, and to those that are inlined there. */
static void cover(struct coder *coder, const struct pp_symbol *symbol,
		  const struct op_source_query *answer)
{
	struct pp_excerpt_origin origin = { symbol->image, &coder->sources };
	struct pp_excerpts *excerpts = &coder->excerpts;
	struct op_location location = answer->location;

	for (const struct op_inlined *call = answer->inlined; call; call = call->caller) {
		pp_excerpt_cover(excerpts, pp_excerpt_inlined(excerpts, origin, call->declared),
				 pp_excerpt_file(excerpts, origin, location.file), location.line);
		location = call->call;
	}
	pp_excerpt_cover(excerpts, (uintptr_t)symbol,
			 pp_excerpt_file(excerpts, origin, location.file), location.line);
}

/* The state of one listing while it is written. */
struct lister {
	struct coder *coder;
	const struct pp_function *function;
	const struct op_source_query *answers; /* by instruction */
	size_t entry;			       /* the next of the function's row */
	uint32_t rows;
	uint64_t next_address;
};

static const struct pp_entry *next_entry(const struct lister *lister)
{
	const struct pp_row *row = lister->function->row;

	return lister->entry < row->entries.len ? row->entries.at[lister->entry] : NULL;
}

/* Ties the next entries, as far as they lie in a range, to the last row. */
static void take_entries(struct lister *lister, uint64_t first, uint64_t size)
{
	for (const struct pp_entry *entry;
	     (entry = next_entry(lister)) && entry->vma - first < size; lister->entry++)
		op_map_find(&lister->coder->sites, (uintptr_t)entry->frame)->number =
			(uint64_t)lister->coder->listings << 32 | (lister->rows - 1);
}

/* Addresses that no instruction takes get rows without text. */
static void write_bare_rows(struct lister *lister, const struct op_instruction *before)
{
	for (const struct pp_entry *entry;
	     (entry = next_entry(lister)) && (!before || entry->vma < before->address);) {
		pp_json_comma(lister->coder->out, lister->rows++);
		fprintf(lister->coder->out, "[\"%" PRIx64 "\"]", entry->vma);
		take_entries(lister, entry->vma, 1);
	}
}

static int write_instruction(struct lister *lister, size_t index)
{
	struct coder *coder = lister->coder;
	const struct op_instruction *code = &lister->function->instructions.at[index].code;
	const struct op_source_query *answer = &lister->answers[index];
	struct pp_excerpt_origin origin = { pp_row_entry(lister->function->row)->image,
					    &coder->sources };

	if (add_scopes(coder, origin, answer->inlined))
		return -1;
	write_bare_rows(lister, code);
	pp_json_comma(coder->out, lister->rows++);
	fprintf(coder->out, "[\"%" PRIx64 "\",", code->address);
	pp_json_text(coder->out, code->text);
	fprintf(coder->out, ",%d", code->address != lister->next_address);
	if (answer->location.file || answer->inlined)
		fprintf(coder->out, ",%" PRIu32 ",%" PRIu32 ",%" PRIu64,
			pp_excerpt_file(&coder->excerpts, origin, answer->location.file),
			answer->location.line, scope_id(coder, answer->inlined));
	fputc(']', coder->out);
	lister->next_address = code->address + code->size;
	take_entries(lister, code->address, code->size);
	return 0;
}

static int write_listing(struct coder *coder, const struct pp_assembly *assembly,
			 const struct pp_function *function, const struct op_source_query *answers)
{
	const struct pp_symbol *symbol = pp_row_entry(function->row)->symbol;
	struct lister lister = { coder, function, answers, .next_address = symbol->vma };

	coder->listings++;
	fputs("{\"name\":", coder->out);
	pp_json_text(coder->out, symbol->name);
	fputs(",\"obstacle\":", coder->out);
	pp_json_text(coder->out, assembly->obstacle.code ? assembly->obstacle.message : "");
	fputs(",\"rows\":[", coder->out);
	for (size_t i = 0; i < function->instructions.len; i++) {
		if (!pp_is_catch_all(symbol))
			cover(coder, symbol, &answers[i]);
		if (write_instruction(&lister, i))
			return -1;
	}
	write_bare_rows(&lister, NULL);
	fprintf(coder->out, "],\"abridged\":%s}\n", function->shortened ? "true" : "false");
	return 0;
}

static int compare_queries(const void *left, const void *right)
{
	const struct op_source_query *a = left, *b = right;

	return OP_COMPARE(a->address, b->address);
}

static int write_listings(struct coder *coder, const struct pp_assembly *assembly)
{
	size_t count = 0;

	op_vec_each(function, &assembly->functions)
		count += function->instructions.len;
	op_auto_free struct op_source_query *sorted = calloc(count + 1, sizeof(*sorted));
	struct op_source_request request = { &assembly->code.binary,
					     &coder->html->export->request->search,
					     coder->html->export->inlines, sorted, .count = 0 };

	if (!sorted)
		return -1;
	op_vec_each(function, &assembly->functions)
		op_vec_each(instruction, &function->instructions)
			sorted[request.count++].address = instruction->code.address;
	qsort(sorted, count, sizeof(*sorted), compare_queries);
	if (count && op_sources_find(&coder->sources, &request))
		return -1;
	op_vec_each(function, &assembly->functions) {
		op_auto_free struct op_source_query *answers =
			calloc(function->instructions.len + 1, sizeof(*answers));

		if (!answers)
			return -1;
		for (size_t i = 0; i < function->instructions.len; i++)
			answers[i] = sorted[op_count_items_up_to(
						    sorted, count, sizeof(*sorted),
						    function->instructions.at[i].code.address) -
					    1];
		if (write_listing(coder, assembly, function, answers))
			return -1;
	}
	return 0;
}

static int write_image(struct coder *coder, const struct pp_row *image, struct op_error *error)
{
	const struct pp_profile *profile = coder->html->profile;
	struct pp_assembly_request request = { coder->html->export->request, .context = CONTEXT,
					       .whole = &coder->whole };
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };
	OP_GUARD(pp_assembly_free) struct pp_assembly assembly = { 0 };

	if (pp_row_split(profile, image, PP_BY_SYMBOL, &symbols))
		return op_fail_memory(error);
	pp_rows_sort(&symbols, PP_BY_SYMBOL, &(struct pp_order){ 0 });
	if (pp_assembly_load(&assembly, profile, &symbols, &request, error))
		return -1;
	return write_listings(coder, &assembly) ? op_fail_memory(error) : 0;
}

static struct pp_excerpt_origin origin_of(const struct coder *coder, const struct pp_symbol *symbol)
{
	return (struct pp_excerpt_origin){ symbol->image, &coder->html->profile->sources };
}

static void write_call(struct coder *coder, const struct pp_call *call)
{
	const struct pp_frame *frame = call->frame;
	struct pp_excerpt_origin origin = origin_of(coder, frame->symbol);
	uint32_t file = pp_excerpt_file(&coder->excerpts, origin, frame->location.file);
	uint64_t place = has_address(call)
				 ? op_map_find(&coder->sites, (uintptr_t)call->site->frame)->number
				 : 0;

	/* Code of unknown extent may be any number of functions, far apart. */
	if (!pp_is_catch_all(frame->symbol))
		pp_excerpt_cover(&coder->excerpts,
				 pp_excerpt_owner(&coder->excerpts, origin, frame->symbol), file,
				 frame->location.line);
	fprintf(coder->out, "%" PRIu64 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32, place >> 32,
		(uint32_t)place, file, frame->location.line);
}

static void cover_opening(struct coder *coder, const struct pp_symbol *symbol)
{
	struct pp_excerpt_origin origin = origin_of(coder, symbol);

	pp_excerpt_cover(&coder->excerpts, pp_excerpt_owner(&coder->excerpts, origin, symbol),
			 pp_excerpt_file(&coder->excerpts, origin, symbol->opening.file),
			 symbol->opening.line);
}

static void write_function(struct coder *coder, const struct pp_symbol *symbol)
{
	struct pp_excerpt_origin origin = origin_of(coder, symbol);
	uint64_t owner = pp_excerpt_owner(&coder->excerpts, origin, symbol);
	uint32_t file = pp_excerpt_file(&coder->excerpts, origin, symbol->opening.file);

	fprintf(coder->out, "[%" PRIu32 ",%" PRIu32 ",", file, symbol->opening.line);
	pp_excerpt_write_ranges(&coder->excerpts, owner, coder->out);
	fputc(']', coder->out);
}

static int write_index(struct coder *coder)
{
	const struct pp_html *html = coder->html;

	fprintf(coder->out, "{\"scopes\":[null%s],\"calls\":[", op_buf_text(&coder->scopes));
	for (size_t i = 0; i < html->calls.len; i++) {
		pp_json_comma(coder->out, i);
		write_call(coder, html->calls.at[i]);
	}
	op_vec_each(function, &html->functions)
		cover_opening(coder, (*function)->symbol);
	pp_excerpts_join(&coder->excerpts);
	fputs("],\"functions\":[", coder->out);
	for (size_t i = 0; i < html->functions.len; i++) {
		pp_json_comma(coder->out, i);
		write_function(coder, html->functions.at[i]->symbol);
	}
	fputs("],\"files\":", coder->out);
	if (coder->scopes.failed ||
	    pp_excerpts_write(&coder->excerpts, html->export->sources, coder->out))
		return -1;
	fputc('}', coder->out);
	return 0;
}

int pp_html_write_code(const struct pp_html *html, FILE *out, struct op_error *error)
{
	OP_GUARD(coder_free) struct coder coder = { html, .out = out };
	OP_GUARD(pp_row_free) struct pp_row all = { 0 };
	OP_GUARD(pp_rows_free) struct pp_rows images = { 0 };

	if (gather_sites(&coder, &all) || choose_whole(&coder, &all) ||
	    pp_row_split(html->profile, &all, PP_BY_BUILD, &images))
		return op_fail_memory(error);
	op_vec_each(image, &images)
		if (write_image(&coder, image, error))
			return -1;
	return write_index(&coder) ? op_fail_memory(error) : 0;
}
