// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/jit.h"

#include <string.h>

enum {
	TOP_LEVEL = 63
};

static int compare_places(const struct pp_jit_block *a, const struct pp_jit_block *b)
{
	return OP_COMPARE(a->process, b->process) ?: OP_COMPARE(a->level, b->level) ?:
	       OP_COMPARE(a->start, b->start);
}

static int compare_ages(const struct pp_jit_block *a, const struct pp_jit_block *b)
{
	return OP_COMPARE(a->time, b->time) ?: OP_COMPARE(a->order, b->order) ?:
	       OP_COMPARE(a->code, b->code);
}

static int compare_blocks(const void *left, const void *right)
{
	return compare_places(left, right) ?: compare_ages(left, right);
}

static bool differ(const struct op_catalog *catalog, const struct pp_jit_block *a,
		   const struct pp_jit_block *b)
{
	return strcmp(op_catalog_jit_code(catalog, a->code)->name,
		      op_catalog_jit_code(catalog, b->code)->name) != 0;
}

static int add_blocks(struct pp_jit *jit, const struct op_jit_code *code, uint32_t id)
{
	uint64_t end = op_add_saturated(code->address, code->size);

	for (uint64_t start = code->address; start < end;) {
		uint32_t fits = TOP_LEVEL - (uint32_t)__builtin_clzll(end - start);
		uint32_t aligned = start ? (uint32_t)__builtin_ctzll(start) : TOP_LEVEL;
		struct pp_jit_block block = { code->process, OP_MIN(fits, aligned), start,
					      code->time,    code->order,	    .code = id };

		if (op_vec_push(&jit->blocks, block))
			return -1;
		jit->levels |= UINT64_C(1) << block.level;
		start += UINT64_C(1) << block.level;
	}
	return 0;
}

int pp_jit_index(struct pp_jit *jit, const struct op_catalog *catalog)
{
	uint32_t count = op_catalog_count(catalog, OP_JIT_CODE);

	for (uint32_t id = 1; id <= count; id++)
		if (add_blocks(jit, op_catalog_jit_code(catalog, id), id))
			return -1;
	op_vec_sort(&jit->blocks, compare_blocks);
	for (size_t i = 1; i < jit->blocks.len; i++) {
		struct pp_jit_block *block = &jit->blocks.at[i];

		block->disputed = !compare_places(block - 1, block) &&
				  (block[-1].disputed || differ(catalog, block - 1, block));
	}
	return op_vec_extend(&jit->images, (size_t)count + 1) ? 0 : -1;
}

/* How many blocks do not come after the key. */
static size_t count_up_to(const struct pp_jit *jit, const struct pp_jit_block *key)
{
	size_t low = 0, high = jit->blocks.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_blocks(&jit->blocks.at[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The newest block in the key's place that is no newer than the key, or NULL. */
static const struct pp_jit_block *find_block(const struct pp_jit *jit,
					     const struct pp_jit_block *key)
{
	size_t low = count_up_to(jit, key);

	return low && !compare_places(&jit->blocks.at[low - 1], key) ? &jit->blocks.at[low - 1]
								     : NULL;
}

/* Functions may overlap, so each is an image of its own. Reports show those of a process as one. */
static uint32_t image_of(struct pp_jit *jit, struct op_catalog *catalog, uint32_t id)
{
	if (jit->images.at[id])
		return jit->images.at[id];
	const struct op_jit_code *code = op_catalog_jit_code(catalog, id);
	struct op_image image = { OP_IMAGE_JIT,	 "jit",
				  code->name,	 op_catalog_process(catalog, code->process)->pid,
				  code->address, op_add_saturated(code->address, code->size) };
	struct op_symbol symbol = { op_catalog_add(catalog, OP_IMAGE, &image), image.start,
				    image.end - image.start, code->name };

	if (symbol.image && op_catalog_add(catalog, OP_SYMBOL, &symbol))
		jit->images.at[id] = symbol.image;
	return jit->images.at[id];
}

/* For the lowest of the levels. */
static struct pp_jit_block key_for(const struct op_catalog *catalog, const struct op_sample *sample,
				   uint64_t address, uint64_t levels)
{
	uint32_t process = op_catalog_thread(catalog, sample->place.thread)->process;
	uint32_t level = (uint32_t)__builtin_ctzll(levels);

	return (struct pp_jit_block){ process,	    level,	address >> level << level,
				      sample->time, UINT64_MAX, .code = UINT32_MAX };
}

int pp_jit_locate(struct pp_jit *jit, struct op_catalog *catalog, const struct op_sample *sample,
		  uint32_t *image, uint64_t *offset)
{
	const struct op_image *memory = op_catalog_image(catalog, *image);
	const struct pp_jit_block *best = NULL;
	uint64_t address = memory->start + *offset;
	bool disputed = false;

	if (memory->kind != OP_IMAGE_ANONYMOUS)
		return 0;
	for (uint64_t levels = jit->levels; levels; levels &= levels - 1) {
		struct pp_jit_block key = key_for(catalog, sample, address, levels);
		const struct pp_jit_block *block = find_block(jit, &key);

		if (!block)
			continue;
		disputed |= block->disputed || (best && differ(catalog, best, block));
		if (!best || compare_ages(block, best) > 0)
			best = block;
	}
	if (!best || !*op_catalog_jit_code(catalog, best->code)->name)
		return 0;
	*image = image_of(jit, catalog, best->code);
	*offset = address;
	return *image ? disputed && !best->time : -1;
}

void pp_jit_narrow(const struct pp_jit *jit, const struct op_catalog *catalog,
		   const struct op_sample *sample, uint32_t image, uint64_t offset,
		   struct pp_jit_span *span)
{
	const struct op_image *memory = op_catalog_image(catalog, image);
	const struct pp_jit_block *blocks = jit->blocks.at;

	if (memory->kind != OP_IMAGE_ANONYMOUS)
		return;
	for (uint64_t levels = jit->levels; levels; levels &= levels - 1) {
		struct pp_jit_block key = key_for(catalog, sample, memory->start + offset, levels);
		size_t next = count_up_to(jit, &key);

		if (next && !compare_places(&blocks[next - 1], &key))
			span->first = OP_MAX(span->first, blocks[next - 1].time);
		if (next < jit->blocks.len && !compare_places(&blocks[next], &key))
			span->last = OP_MIN(span->last, blocks[next].time - 1);
	}
}

void pp_jit_free(struct pp_jit *jit)
{
	op_vec_free(&jit->blocks);
	op_vec_free(&jit->images);
}
