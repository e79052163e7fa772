// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/assembly.h"

#include "libop/base/progress.h"
#include "pp/model/inclusive.h"

struct loader {
	struct pp_assembly *assembly;
	const struct pp_profile *profile;
	const struct pp_assembly_request *request;
	uint64_t budget; /* in bytes of code */
};

/* Those functions that take no op_error return -1 without memory. */

static int add_instruction(struct loader *loader, struct pp_function *function,
			   const struct op_region *region, uint64_t address, uint64_t end)
{
	struct pp_instruction *added = op_vec_add(&function->instructions);

	return added ? op_disassemble(&loader->assembly->disassembler, region, address, end,
				      &added->code)
		     : -1;
}

static uint64_t end_of(const struct pp_function *function)
{
	const struct op_instruction *last =
		&function->instructions.at[function->instructions.len - 1].code;

	return last->address + last->size;
}

/* NULL if the file has no instruction there, or if the entry's vma is a mere offset. */
static const struct op_region *region_of(const struct loader *loader, const struct pp_entry *entry)
{
	uint64_t address;

	if (!pp_code_address(&loader->assembly->code, entry->place.offset, &address))
		return NULL;
	return op_code_region(&loader->assembly->disassembler, address);
}

static int decode_sampled(struct loader *loader, struct pp_function *function)
{
	op_vec_each(entry, &function->row->entries) {
		const struct op_region *region = region_of(loader, *entry);
		uint64_t address = (*entry)->vma;

		/* A caller's address lies within its instruction, whose start is not known. */
		if (!(*entry)->tally.count)
			continue;
		if (region && (!function->instructions.len || address >= end_of(function)) &&
		    add_instruction(loader, function, region, address, region->end))
			return -1;
	}
	return 0;
}

/* Finds the instructions, without their text, as far as the context can reach. */
static int measure(struct loader *loader, struct pp_function *function,
		   const struct op_region *region, uint64_t address, uint64_t end)
{
	uint64_t last = 0, after = loader->request->context;

	op_vec_each(entry, &function->row->entries)
		last = OP_MAX(last, (*entry)->vma);
	for (; address < end && (address <= last || after--); address = end_of(function)) {
		struct pp_instruction *added = op_vec_add(&function->instructions);

		if (!added)
			return -1;
		op_measure_instruction(&loader->assembly->disassembler, region, address, end,
				       &added->code);
	}
	function->shortened = address < end;
	return 0;
}

static int add_texts(struct loader *loader, struct pp_function *function)
{
	const struct pp_entry *entry = pp_row_entry(function->row);

	op_vec_each(instruction, &function->instructions) {
		struct op_instruction *code = &instruction->code;

		if (!code->text &&
		    op_disassemble(&loader->assembly->disassembler, region_of(loader, entry),
				   code->address,
				   op_add_saturated(entry->symbol->vma, entry->symbol->size), code))
			return -1;
	}
	return 0;
}

static bool is_kept_whole(const struct loader *loader, const struct pp_function *function)
{
	const struct pp_assembly_request *request = loader->request;

	return request->context == PP_WHOLE_CONTEXT ||
	       (request->whole &&
		op_map_find(request->whole, (uintptr_t)pp_row_entry(function->row)->symbol));
}

static int decode(struct loader *loader, struct pp_function *function)
{
	const struct pp_entry *entry = pp_row_entry(function->row);
	const struct op_region *region = region_of(loader, entry);
	uint64_t start = entry->symbol->vma;

	if (!region || !entry->symbol->size || start < region->start || start >= region->end)
		return decode_sampled(loader, function);
	uint64_t size = OP_MIN(entry->symbol->size, region->end - start);

	if (size > loader->budget) {
		loader->assembly->abridged = true;
		return decode_sampled(loader, function);
	}
	loader->budget -= size;
	if (!is_kept_whole(loader, function))
		return measure(loader, function, region, start, start + size);
	for (uint64_t address = start; address < start + size; address = end_of(function))
		if (add_instruction(loader, function, region, address, start + size))
			return -1;
	return 0;
}

static struct pp_instruction *instruction_at(const struct pp_function *function, uint64_t address)
{
	size_t after = op_count_up_to(&function->instructions, address);
	struct pp_instruction *last = after ? &function->instructions.at[after - 1] : NULL;

	return last && address - last->code.address < last->code.size ? last : NULL;
}

static void count(uint64_t *sum, const struct pp_tally *tally)
{
	*sum = op_add_saturated(*sum, tally->count);
}

static struct pp_instruction *taker_of(const struct loader *loader,
				       const struct pp_function *function,
				       const struct pp_entry *entry)
{
	return region_of(loader, entry) ? instruction_at(function, entry->vma) : NULL;
}

static int place_samples(struct loader *loader, struct pp_function *function)
{
	op_vec_each(item, &function->row->entries) {
		const struct pp_entry *entry = *item;
		struct pp_instruction *taker = taker_of(loader, function, entry);

		if (!entry->tally.count)
			continue;
		if (!taker) {
			count(&loader->assembly->unplaced, &entry->tally);
			continue;
		}
		if (taker->code.address != entry->vma)
			count(&loader->assembly->misaligned, &entry->tally);
		taker->cells =
			taker->cells ?: calloc(loader->profile->classes.len, sizeof(*taker->cells));
		if (!taker->cells)
			return -1;
		pp_tally_add(&taker->cells[entry->class], &entry->tally);
	}
	return 0;
}

static int place_callees(struct loader *loader, struct pp_function *function)
{
	const struct pp_entry *const *entries = function->row->entries.at;
	size_t total = loader->profile->stacks ? function->row->entries.len : 0;

	for (size_t first = 0, end = 0; first < total; first = end) {
		struct pp_instruction *taker = taker_of(loader, function, entries[end++]);

		while (end < total && taker_of(loader, function, entries[end]) == taker)
			end++;
		if (taker && !taker->inclusive &&
		    pp_inclusive_sum(loader->profile, entries + first, end - first,
				     &taker->inclusive))
			return -1;
	}
	return 0;
}

static void keep_near_samples(struct pp_function *function, uint64_t context)
{
	struct pp_instruction *all = function->instructions.at;
	size_t kept = 0, dropped = 0;
	uint64_t after = 0;

	/* Nothing that was dropped since the last kept one has been overwritten yet. */
	for (size_t i = 0; i < function->instructions.len; i++) {
		if (all[i].cells || all[i].inclusive) {
			for (size_t back = OP_MIN(context, dropped); back; back--)
				all[kept++] = all[i - back];
			dropped = 0;
			after = context;
		} else if (after) {
			after--;
		} else {
			dropped++;
			continue;
		}
		all[kept++] = all[i];
	}
	function->shortened |= kept < function->instructions.len;
	function->instructions.len = kept;
}

static int compare_instructions(const void *left, const void *right)
{
	const struct pp_instruction *const *a = left, *const *b = right;

	return OP_COMPARE((*a)->code.address, (*b)->code.address);
}

struct instruction_list {
	struct pp_instruction **at;
	size_t len, cap;
};

static int locate(struct loader *loader, const struct instruction_list *sorted)
{
	op_auto_free struct op_source_query *queries = calloc(sorted->len, sizeof(*queries));
	struct op_source_request request = { .binary = &loader->assembly->code.binary,
					     .search = &loader->request->profile->search,
					     .queries = queries,
					     .count = sorted->len };

	if (!queries)
		return -1;
	for (size_t i = 0; i < sorted->len; i++)
		queries[i].address = sorted->at[i]->code.address;
	if (op_sources_find(loader->request->sources, &request))
		return -1;
	for (size_t i = 0; i < sorted->len; i++) {
		struct pp_instruction *instruction = sorted->at[i];

		instruction->location = queries[i].location;
		if (!instruction->cells || instruction->location.file)
			continue;
		for (size_t j = 0; j < loader->profile->classes.len; j++)
			count(&loader->assembly->lineless, &instruction->cells[j]);
	}
	return 0;
}

static int find_lines(struct loader *loader)
{
	struct instruction_list all = { 0 };
	int result = 0;

	op_vec_each(function, &loader->assembly->functions)
		op_vec_each(instruction, &function->instructions)
			result = result ?: op_vec_push(&all, instruction);
	op_vec_sort(&all, compare_instructions);
	if (!result && all.len)
		result = locate(loader, &all);
	op_vec_free(&all);
	return result;
}

static const char *why_no_file(const struct pp_code *code)
{
	if (code->state != OP_BINARY_FOUND)
		return "the sampled build is not at hand";
	if (code->image->kind == OP_IMAGE_KERNEL)
		return "the kernel's code needs its ELF file. Record with --vmlinux=FILE";
	if (code->image->kind == OP_IMAGE_FILE || code->image->kind == OP_IMAGE_MODULE ||
	    code->image->kind == OP_IMAGE_VDSO)
		return "no file is known to hold its code";
	return "its code was made at run time, and no file holds it";
}

/* Trouble with this one image is no failure, but its obstacle. */
static int open_code(struct loader *loader, struct op_error *error)
{
	struct pp_assembly *assembly = loader->assembly;
	const struct pp_request *profile = loader->request->profile;
	const struct op_image *stored = assembly->image->stored;
	struct op_disassembly_request request = { &assembly->code.binary, &assembly->code.names,
						  op_base_name(stored->path),
						  loader->request->options, profile->demangling };

	if (pp_code_open(&assembly->code, &profile->search, assembly->image))
		return op_fail_memory(error);
	if (!pp_code_is_open(&assembly->code)) {
		op_error_set(&assembly->obstacle, ENOENT, "%s", why_no_file(&assembly->code));
		return 0;
	}
	if (!op_disassembler_open(&assembly->disassembler, &request, error))
		return 0;
	if (error->code != ENOTSUP)
		return -1;
	assembly->obstacle = *error;
	return 0;
}

int pp_assembly_load(struct pp_assembly *assembly, const struct pp_profile *profile,
		     const struct pp_rows *symbols, const struct pp_assembly_request *request,
		     struct op_error *error)
{
	struct loader loader = { assembly, profile, request, PP_MAX_DISASSEMBLED };
	op_auto_step struct op_step step;

	assembly->image = pp_row_entry(symbols->at)->image;
	op_step_begin(&step, symbols->len, "Disassembling %s", assembly->image->short_name);
	if (open_code(&loader, error))
		return -1;
	op_vec_each(row, symbols) {
		struct pp_function *function = op_vec_add(&assembly->functions);

		if (!function)
			return op_fail_memory(error);
		function->row = row;
		if (decode(&loader, function) || place_samples(&loader, function) ||
		    place_callees(&loader, function))
			return op_fail_memory(error);
		keep_near_samples(function, is_kept_whole(&loader, function) ? PP_WHOLE_CONTEXT
									     : request->context);
		if (add_texts(&loader, function))
			return op_fail_memory(error);
		op_step_advance(&step, 1);
	}
	return request->sources && find_lines(&loader) ? op_fail_memory(error) : 0;
}

void pp_assembly_free(struct pp_assembly *assembly)
{
	op_vec_each(function, &assembly->functions) {
		op_vec_each(instruction, &function->instructions) {
			free(instruction->cells);
			free(instruction->inclusive);
		}
		op_vec_free(&function->instructions);
	}
	op_vec_free(&assembly->functions);
	op_disassembler_close(&assembly->disassembler);
	pp_code_close(&assembly->code);
}
