// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/code_index.h"

#include <zlib.h>

void op_code_index_process(struct op_buf *out, const struct op_catalog *catalog, uint32_t process)
{
	const struct op_process *fields = op_catalog_process(catalog, process);

	op_buf_varint(out, fields->pid);
	op_buf_varint(out, fields->start_time);
	op_buf_varint(out, fields->generation);
	if (fields->program)
		op_definition_encode(out, OP_IMAGE, op_catalog_image(catalog, fields->program), 0);
}

struct sorted {
	const struct op_jit_code *code;
};

static int compare_places(const void *left, const void *right)
{
	const struct op_jit_code *a = ((const struct sorted *)left)->code;
	const struct op_jit_code *b = ((const struct sorted *)right)->code;

	return OP_COMPARE(a->process, b->process) ?: OP_COMPARE(a->address, b->address) ?:
	       OP_COMPARE(a, b);
}

static void put_block(struct op_buf *out, const struct op_buf *block)
{
	op_buf_varint(out, block->len);
	op_buf_put(out, block->data, block->len);
	out->failed |= block->failed;
}

static void add_group(struct op_code_index *index, const struct op_catalog *catalog,
		      const struct sorted *group, size_t count)
{
	op_auto_buf struct op_buf process = { 0 }, entries = { 0 };
	uint64_t address = 0;

	for (size_t i = 0; i < count; i++) {
		const struct op_jit_code *code = group[i].code;
		size_t length = strlen(code->name);

		op_buf_varint(&entries, code->address - address);
		op_buf_varint(&entries, code->size);
		op_buf_varint(&entries, code->time);
		op_buf_varint(&entries, code->order);
		op_buf_le(&entries, crc32_z(0, (const uint8_t *)code->name, length), 4);
		op_buf_put(&index->names, code->name, length + 1);
		address = code->address;
	}
	op_code_index_process(&process, catalog, group->code->process);
	put_block(&index->places, &process);
	op_buf_varint(&index->places, count);
	put_block(&index->places, &entries);
}

int op_code_index_make(struct op_code_index *index, const struct op_catalog *catalog)
{
	uint32_t defined = op_catalog_count(catalog, OP_JIT_CODE);
	op_auto_free struct sorted *all = calloc((size_t)defined + 1, sizeof(*all));
	size_t count = 0;

	index->places.len = index->names.len = 0;
	if (!all)
		return -1;
	for (uint32_t id = 1; id <= defined; id++) {
		const struct op_jit_code *code = op_catalog_jit_code(catalog, id);

		if (code->process && code->process <= op_catalog_count(catalog, OP_PROCESS))
			all[count++].code = code;
	}
	qsort(all, count, sizeof(*all), compare_places);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && all[end].code->process == all[first].code->process)
			end++;
		add_group(index, catalog, all + first, end - first);
	}
	return index->places.failed || index->names.failed ? -1 : 0;
}

void op_code_index_free(struct op_code_index *index)
{
	op_buf_free(&index->places);
	op_buf_free(&index->names);
}
